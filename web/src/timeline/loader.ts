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
/** One thread's last moments on a CPU can overlap the next one's first. */
const SLIGHT_OVERLAP = 0.05;
/** In one request. */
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

/** The top of a graph of use is a mean over a long time, which a closer look may exceed. */
function raiseTop(lane: Lane, data?: TrackData): void {
    if (lane.kind !== "usage" || !data) return;
    lane.high = Math.max(lane.high, Math.ceil(Math.max(...data.means) - SLIGHT_OVERLAP));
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
        const tracks = [...unique];
        const wanted = JSON.stringify([grid, [...unique.keys()], match]);
        if (wanted === this.wanted) return;
        this.wanted = wanted;
        this.jobs.run(async () => {
            const parts: ArrayBuffer[] = [];
            for (let first = 0; first < tracks.length; first += MAX_TRACKS) {
                const keys = tracks.slice(first, first + MAX_TRACKS).map(([key]) => key);
                parts.push(await getTracks({ ...grid, tracks: keys.join(), match }));
            }
            const bytes =
                parts.length === 1 && parts[0] ? parts[0] : await new Blob(parts).arrayBuffer();
            const decoder = new TrackDecoder(bytes, grid, this.buckets);
            const decode = ({ kind }: Lane): TrackData =>
                kind === "counter" || kind === "usage"
                    ? decoder.values(kind === "counter")
                    : decoder.spans();
            this.loaded = new Map(tracks.map(([key, lane]) => [key, decode(lane)]));
            for (const [key, lane] of tracks) raiseTop(lane, this.loaded.get(key));
            this.arrived = wanted;
            this.onLoad();
        });
    }
}
