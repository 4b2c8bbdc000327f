/** Decodes the answer of api/tracks, whose layout is described in src/server/track_routes.c. */

import { lightened, paletteColor } from "../theme";

export interface Grid {
    start: number;
    step: number;
    cells: number;
}

/** The longest of the spans that start in one cell. */
export interface Bucket {
    index: number;
    start: number;
    duration: number;
    /** How many spans it stands for, and how long the others last together. */
    count: number;
    others: number;
    color: number;
    matches: boolean;
    /** Empty if it is too narrow to show one. */
    name: string;
}

export interface TrackData {
    grid: Grid;
    buckets: Bucket[];
    means: Float32Array;
    peaks: Float32Array;
}

const STYLE_MATCHES = 1;
const STYLE_NAMED = 2;
const STYLE_OWN_COLOR = 4;
const STYLE_FLAG_BITS = 3;
/** Programs tend to ask for pure blue or red, which would drown the other lanes. */
const SOFTENING = 0.4;
const BLANK: Bucket = {
    index: 0,
    start: NaN,
    duration: NaN,
    count: 0,
    others: NaN,
    color: 0,
    matches: false,
    name: "",
};
const NO_VALUES = new Float32Array();
const utf8 = new TextDecoder();

export class TrackDecoder {
    private readonly bytes: Uint8Array;
    private at = 0;
    private reused = 0;

    constructor(
        buffer: ArrayBuffer,
        private readonly grid: Grid,
        /** Buckets to overwrite. New ones for every answer would pile up by the hundred megabytes. */
        private readonly spare: Bucket[],
    ) {
        this.bytes = new Uint8Array(buffer);
    }

    spans(): TrackData {
        const buckets: Bucket[] = [];
        const bucketCount = this.unsigned();
        let first = this.unsigned();
        let start = this.grid.start - this.unsigned();
        for (let i = 0; i < bucketCount; i++) {
            const bucket = (this.spare[this.reused++] ??= { ...BLANK });
            bucket.count = this.unsigned();
            bucket.index = bucket.count > 1 ? first + this.unsigned() : first;
            bucket.others = bucket.count > 1 ? this.unsigned() : 0;
            bucket.start = start += this.unsigned();
            bucket.duration = this.unsigned();
            const style = this.unsigned();
            const shade = style >> STYLE_FLAG_BITS;
            bucket.color =
                style & STYLE_OWN_COLOR ? lightened(shade, SOFTENING) : paletteColor(shade);
            bucket.name = style & STYLE_NAMED ? utf8.decode(this.take(this.unsigned())) : "";
            bucket.matches = (style & STYLE_MATCHES) !== 0;
            buckets.push(bucket);
            first += bucket.count;
        }
        return { grid: this.grid, buckets, means: NO_VALUES, peaks: NO_VALUES };
    }

    values(withPeaks: boolean): TrackData {
        const floats = (): Float32Array =>
            new Float32Array(this.take(4 * this.grid.cells).slice().buffer);
        const means = floats();
        return { grid: this.grid, buckets: [], means, peaks: withPeaks ? floats() : means };
    }

    private take(size: number): Uint8Array {
        this.at += size;
        return this.bytes.subarray(this.at - size, this.at);
    }

    /** By multiplying, because shifts stop at 32 bits. */
    private unsigned(): number {
        let value = 0;
        for (let scale = 1; ; scale *= 128) {
            const byte = this.bytes[this.at++];
            if (byte === undefined) throw new Error("The viewer's answer was cut short");
            value += (byte & 127) * scale;
            if (byte < 128) return value;
        }
    }
}
