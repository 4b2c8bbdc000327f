/** Holds what is on screen and nothing more, and asks for it again when the view moves. */

import { getTracks, Latest } from "../api";
import type { Lane } from "../api";
import type { Scale } from "../canvas";
import { showError } from "../dom";
import { TrackDecoder } from "./wire";
import type { Bucket, Grid, TrackData } from "./wire";

/** The grid's ends move in steps of this many cells, so a small pan needs no request. */
const MARGIN_CELLS = 64;
const MAX_CELLS = 4096;
const MAX_TRACKS = 256;

export interface TrackRef {
    lane: Lane;
    track: number;
}

function keyOf(lane: Lane, track: number): string {
    return `${String(lane.id)}.${String(track)}`;
}

/** Cells are a power of two long and aligned, so that panning does not make the picture shimmer. */
export function gridFor({ window, perPixel }: Scale): Grid {
    const finest = Math.max(
        1,
        perPixel,
        (window.end - window.start) / (MAX_CELLS - 4 * MARGIN_CELLS),
    );
    const step = 2 ** Math.ceil(Math.log2(finest));
    const block = step * MARGIN_CELLS;
    const first = Math.floor(window.start / block - 0.5);
    const last = Math.ceil(window.end / block + 0.5);
    return { start: first * block, step, cells: (last - first) * MARGIN_CELLS };
}

export class TrackLoader {
    private loaded = new Map<string, TrackData>();
    private readonly buckets: Bucket[] = [];
    private wanted = "";
    private arrived = "";
    private readonly jobs = new Latest(showError);

    constructor(private readonly onLoad: () => void) {}

    /** Whether the data is that of the last view asked for, not a stand-in from an earlier one. */
    get current(): boolean {
        return this.arrived === this.wanted;
    }

    get(lane: Lane, track: number): TrackData | undefined {
        return this.loaded.get(keyOf(lane, track));
    }

    want(refs: TrackRef[], scale: Scale, match = ""): void {
        const grid = gridFor(scale);
        const unique = new Map(refs.map((ref) => [keyOf(ref.lane, ref.track), ref.lane]));
        const tracks = [...unique].slice(0, MAX_TRACKS);
        const query = { ...grid, tracks: tracks.map(([key]) => key).join(), match };
        const wanted = JSON.stringify(query);
        if (wanted === this.wanted) return;
        this.wanted = wanted;
        this.jobs.run(async () => {
            const decoder = new TrackDecoder(await getTracks(query), grid, this.buckets);
            const decode = ({ kind }: Lane): TrackData =>
                kind === "counter" || kind === "usage"
                    ? decoder.values(kind === "counter")
                    : decoder.spans();
            this.loaded = new Map(tracks.map(([key, lane]) => [key, decode(lane)]));
            this.arrived = wanted;
            this.onLoad();
        });
    }
}
