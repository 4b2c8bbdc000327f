/** Draws one track. */

import { drawLabelledBox } from "../canvas";
import type { Context, Scale } from "../canvas";
import { clamp } from "../format";
import { colors, cssColor } from "../theme";
import type { Bucket, Grid, TrackData } from "./wire";

/** Where a track goes. */
export interface Band {
    context: Context;
    scale: Scale;
    y: number;
    height: number;
}

const NARROWEST_BOX = 3;
const UNMATCHED_OPACITY = 0.15;

/**
 * One row of pixels, stretched to a track's height. A screen can hold 50,000 spans of a pixel
 * each, and a rectangle for each would take several frames.
 */
class Strip {
    private readonly context = document.createElement("canvas").getContext("2d");
    private image = new ImageData(1, 1);
    private used = false;

    begin(width: number): void {
        if (this.context && this.image.width !== width) {
            Object.assign(this.context.canvas, { width, height: 1 });
            this.image = new ImageData(width, 1);
        }
        this.image.data.fill(0);
        this.used = false;
    }

    paint(left: number, right: number, rgb: number, opacity: number): void {
        const { data, width } = this.image;
        const first = Math.floor(left);
        const alpha = Math.floor(255 * opacity);
        const end = Math.min(width, Math.max(first + 1, Math.floor(right)));
        for (let at = 4 * Math.max(first, 0); at < 4 * end; at += 4) {
            if ((data[at + 3] ?? 0) > alpha) continue;
            data[at] = rgb >> 16;
            data[at + 1] = (rgb >> 8) & 255;
            data[at + 2] = rgb & 255;
            data[at + 3] = alpha;
            this.used = true;
        }
    }

    draw({ context, y, height }: Band): void {
        if (!this.used || !this.context) return;
        this.context.putImageData(this.image, 0, 0);
        context.drawImage(this.context.canvas, 0, y, this.image.width, height);
    }
}

const strip = new Strip();

function cellOf(grid: Grid, time: number): number {
    return Math.floor((time - grid.start) / grid.step);
}

function cellStart(grid: Grid, cell: number): number {
    return grid.start + cell * grid.step;
}

/** These two give the time that a bucket is drawn over: a crowded one fills its cell. */
export function drawnStart(grid: Grid, { start, count }: Bucket): number {
    return count === 1 ? start : cellStart(grid, cellOf(grid, start));
}

export function drawnEnd(grid: Grid, bucket: Bucket): number {
    const end = bucket.start + bucket.duration;
    return bucket.count === 1 ? end : Math.max(end, drawnStart(grid, bucket) + grid.step);
}

export function paintSpans(band: Band, { grid, buckets }: TrackData): void {
    const { context, scale, y, height } = band;
    const boxes: Bucket[] = [];
    strip.begin(Math.max(1, scale.width));
    for (const bucket of buckets) {
        const wide = bucket.duration >= NARROWEST_BOX * scale.perPixel;
        if (wide) boxes.push(bucket);
        if (wide && bucket.count === 1) continue;
        const end = wide ? bucket.start : drawnEnd(grid, bucket);
        // Paler where the cell is mostly idle, so that sparse and busy stretches look different.
        const cover = Math.min(1, (bucket.duration + bucket.others) / grid.step);
        const opacity = (0.6 + 0.4 * cover) * (bucket.matches ? 1 : UNMATCHED_OPACITY);
        strip.paint(scale.x(drawnStart(grid, bucket)), scale.x(end), bucket.color, opacity);
    }
    strip.draw(band);

    for (const { start, duration, color, name, matches } of boxes) {
        const x = Math.max(0, Math.round(scale.x(start)));
        const width = Math.round(scale.clippedX(start + duration)) - x - 1;
        if (width <= 0 || x > scale.width) continue;
        context.globalAlpha = matches ? 1 : UNMATCHED_OPACITY;
        drawLabelledBox(context, { x, y, width, height }, color, name);
    }
    context.globalAlpha = 1;
}

/** Diamonds where there is room for them, and ticks where there is not. */
export function paintInstants(band: Band, data: TrackData): void {
    const { context, scale, y, height } = band;
    const radius = 5;
    const middle = y + height / 2;
    paintSpans(band, data);
    data.buckets.forEach(({ start, count, color, matches }, i) => {
        const x = Math.floor(scale.x(start)) + 0.5;
        const next = scale.x(data.buckets[i + 1]?.start ?? Infinity);
        if (count > 1 || next - x < radius) return;
        context.globalAlpha = matches ? 1 : UNMATCHED_OPACITY;
        context.fillStyle = cssColor(color);
        context.beginPath();
        context.moveTo(x - radius, middle);
        context.lineTo(x, middle - radius);
        context.lineTo(x + radius, middle);
        context.lineTo(x, middle + radius);
        context.fill();
    });
    context.globalAlpha = 1;
}

export function paintSamples(band: Band, { grid, buckets }: TrackData): void {
    const { scale, y, height } = band;
    const rgb = parseInt(colors().running.slice(1), 16);
    const most = buckets.reduce((count, bucket) => Math.max(count, bucket.count), 1);
    strip.begin(Math.max(1, scale.width));
    for (const bucket of buckets) {
        const opacity = 0.25 + (0.55 * bucket.count) / most;
        strip.paint(
            scale.x(drawnStart(grid, bucket)),
            scale.x(drawnEnd(grid, bucket)),
            rgb,
            opacity,
        );
    }
    strip.draw({ ...band, y: y + height / 4, height: height / 2 });
}

/** Fills the area under `values`, which has one for each cell, from `low` up to `high`. */
export function paintGraph(
    { context, scale, y, height }: Band,
    grid: Grid,
    values: Float32Array,
    { low, high }: { low: number; high: number },
    color: string,
): void {
    const heightOf = (value = NaN): number => {
        const part = clamp((value - low) / (high - low), 0, 1);
        return part > 0 ? Math.max(1, Math.round(part * height)) : 0;
    };
    context.fillStyle = color;
    let left = Math.round(scale.clippedX(grid.start));
    let level = heightOf(values[0]);
    for (let cell = 1; cell <= grid.cells; cell++) {
        const next = heightOf(values[cell]);
        if (next === level) continue;
        const right = Math.round(scale.clippedX(cellStart(grid, cell)));
        if (level) context.fillRect(left, y + height - level, right - left, level);
        left = right;
        level = next;
    }
}

/** Adds the part of each cell that the track's spans cover. */
function addCover(cover: Float32Array, { grid, buckets }: TrackData): void {
    for (const { start, duration, others } of buckets) {
        const from = (start - grid.start) / grid.step;
        const to = Math.min(from + duration / grid.step, grid.cells);
        const first = Math.max(0, Math.floor(from));
        cover[first] = (cover[first] ?? 0) + others / grid.step;
        for (let cell = first; cell < to; cell++) {
            cover[cell] = (cover[cell] ?? 0) + Math.min(to, cell + 1) - Math.max(from, cell);
        }
    }
}

/** Stacks running and preempted time, which reads as CPU use from afar and as states up close. */
export function paintStates(
    band: Band,
    running: TrackData,
    preempted: TrackData,
    blocked: TrackData,
): void {
    const { context, scale, y, height } = band;
    const { grid } = running;
    const layer = (data: TrackData, base: Float32Array): Float32Array => {
        const cover = base.slice();
        addCover(cover, data);
        return cover;
    };
    const onCpu = layer(running, new Float32Array(grid.cells));
    const runnable = layer(preempted, onCpu);
    const alive = layer(blocked, runnable);
    const whole = { low: 0, high: 1 };
    paintGraph({ ...band, y: y + height - 2, height: 2 }, grid, alive, whole, colors().blocked);
    if (preempted.buckets.length) paintGraph(band, grid, runnable, whole, colors().preempted);
    paintGraph(band, grid, onCpu, whole, colors().running);

    const labelled: [TrackData, string][] = [
        [running, colors().surface],
        [preempted, "#14181f"],
        [blocked, colors().muted],
    ];
    for (const [{ buckets }, color] of labelled) {
        context.fillStyle = color;
        for (const { start, duration, name } of buckets) {
            const x = Math.max(0, scale.x(start));
            if (scale.clippedX(start + duration) - x > 70)
                context.fillText(name, x + 4, y + height / 2);
        }
    }
}
