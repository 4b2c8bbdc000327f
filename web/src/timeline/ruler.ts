/** The time axis, and the selected range's bracket on it. */

import type { Interval } from "../api";
import type { Context, Scale } from "../canvas";
import { clamp, formatDuration, formatTime } from "../format";
import { colors } from "../theme";

const TICK_SPACING = 120;

/** Round times, 1, 2 or 5 times a power of ten apart. */
export function ticksOf({ window, perPixel }: Scale): { times: number[]; step: number } {
    const least = Math.max(1, TICK_SPACING * perPixel);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const times = [];
    for (let tick = Math.floor(window.start / step); tick * step < window.end; tick++) {
        times.push(tick * step);
    }
    return { times, step };
}

export function paintTicks(context: Context, scale: Scale, height: number): void {
    const { times, step } = ticksOf(scale);
    for (const time of times) {
        const x = Math.round(scale.x(time));
        if (x < 0) continue;
        context.fillStyle = colors().line;
        context.fillRect(x, 0, 1, height);
        context.fillStyle = colors().muted;
        context.fillText(time ? formatTime(time, step) : "0", x + 5, 11);
    }
}

export function paintBracket(
    context: Context,
    scale: Scale,
    range: Interval,
    height: number,
): void {
    const left = scale.clippedX(range.start);
    const right = scale.clippedX(range.end);
    if (right < 0 || left > scale.width) return;
    const text = formatDuration(range.end - range.start);
    const width = context.measureText(text).width + 12;
    const x = clamp((left + right - width) / 2, 0, scale.width - width);
    context.fillStyle = colors().accent;
    context.fillRect(left, height - 3, right - left, 3);
    context.fillRect(x, 2, width, height - 2);
    context.fillStyle = colors().surface;
    context.fillText(text, x + 6, height / 2 + 1);
}

/** Veils all but `interval`, and marks its ends. */
export function paintSpotlight(
    context: Context,
    scale: Scale,
    interval: Interval,
    height: number,
): void {
    const left = Math.round(scale.clippedX(interval.start));
    const right = Math.round(scale.clippedX(interval.end));
    context.fillStyle = colors().shade;
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, scale.width - right, height);
    context.fillStyle = colors().accent;
    context.fillRect(left, 0, 1, height);
    context.fillRect(right - 1, 0, 1, height);
}
