/** What every canvas of the page needs. */

import type { Interval } from "./api";
import { colors, cssColor, FONT, textColorOn } from "./theme";

export type Context = CanvasRenderingContext2D;

/** Clears the canvas and sizes it for the screen, to be drawn on in CSS pixels. */
export function beginFrame(canvas: HTMLCanvasElement): Context {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("This browser cannot draw on a canvas");
    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.round(canvas.clientHeight * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height)
        Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    context.imageSmoothingEnabled = false;
    context.font = FONT;
    context.textBaseline = "middle";
    return context;
}

/** Returns a function that has `draw` called once before the next frame. */
export function oncePerFrame(draw: () => void): () => void {
    let scheduled = false;
    return () => {
        if (scheduled) return;
        scheduled = true;
        requestAnimationFrame(() => {
            scheduled = false;
            draw();
        });
    };
}

/** Maps time to pixels. */
export class Scale {
    readonly perPixel: number;

    constructor(
        readonly window: Interval,
        readonly width: number,
    ) {
        this.perPixel = (window.end - window.start) / Math.max(width, 1);
    }

    x(time: number): number {
        return (time - this.window.start) / this.perPixel;
    }

    /** Never far off the canvas, where coordinates would lose their precision. */
    clippedX(time: number): number {
        return Math.max(-8, Math.min(this.width + 8, this.x(time)));
    }

    time(x: number): number {
        return this.window.start + x * this.perPixel;
    }
}

const NARROWEST_CHARACTER = 3;

export function shortened(context: Context, text: string, room: number): string {
    let kept = text.slice(0, Math.ceil(room / NARROWEST_CHARACTER));
    let width = context.measureText(kept).width;
    if (kept === text && width <= room) return text;
    do {
        kept = kept.slice(0, Math.min(kept.length - 1, (kept.length * room) / width));
        width = context.measureText(`${kept}…`).width;
    } while (kept && width > room);
    return kept.length > 1 ? `${kept}…` : "";
}

export interface Box {
    x: number;
    y: number;
    width: number;
    height: number;
}

const FAINT = 0.25;

export function drawLabelledBox(context: Context, box: Box, rgb: number, name: string): void {
    const padding = 3;
    context.fillStyle = cssColor(rgb);
    context.fillRect(box.x, box.y, box.width, box.height);
    if (!name || box.width < 6 * padding) return;
    // A faded box is mostly background, and its name must stay readable on that.
    const opacity = context.globalAlpha;
    context.globalAlpha = 1;
    context.fillStyle =
        opacity < FAINT ? colors().muted : opacity < 1 ? colors().text : textColorOn(rgb);
    const text = shortened(context, name, box.width - 2 * padding);
    context.fillText(text, box.x + padding, box.y + box.height / 2 + 0.5);
    context.globalAlpha = opacity;
}
