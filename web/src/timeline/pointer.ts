/** The mouse on the lanes and the ruler. */

import { get, Latest, placeQuery } from "../api";
import { followDrag, hideTooltip, pointIn, showError, showTooltip } from "../dom";
import { clamp, counted, formatDuration, formatTime, formatValue } from "../format";
import type { Store } from "../store";
import type { Timeline } from "./timeline";

const EDGE_REACH = 4;
const ZOOM_PER_WHEEL_PIXEL = 1.003;
const PIXELS_PER_WHEEL_LINE = 30;

export class Pointer {
    /** Where across the window the pointer last was, from 0 to 1. The keys zoom about it too. */
    anchor = 0.5;

    private readonly tooltips = new Latest(showError);

    constructor(
        private readonly store: Store,
        private readonly timeline: Timeline,
    ) {
        for (const canvas of [timeline.canvas, timeline.ruler]) {
            canvas.onpointerdown = (press) => {
                this.hover(null);
                if (press.button === 1 || press.shiftKey) this.pan(canvas, press);
                else if (press.button === 0) this.selectRange(canvas, press);
            };
            canvas.onpointermove = (event) => {
                this.anchor = clamp(pointIn(canvas, event).x / canvas.clientWidth, 0, 1);
                canvas.style.cursor = this.oppositeEdge(event) === null ? "" : "ew-resize";
                if (canvas === timeline.canvas && !event.buttons) this.hover(event);
            };
            canvas.onpointerleave = () => {
                this.hover(null);
            };
            canvas.addEventListener("wheel", this.wheel.bind(this), { passive: false });
        }
        timeline.canvas.ondblclick = (event) => {
            const hit = timeline.hitAt(pointIn(timeline.canvas, event));
            if (!hit || !("place" in hit)) return;
            if (hit.interval.end > hit.interval.start) store.selectRange(hit.interval);
            store.fit(hit.interval);
        };
    }

    /** Null takes the tooltip away. */
    hover(event: MouseEvent | null): void {
        const { timeline } = this;
        const hit = event && timeline.hitAt(pointIn(timeline.canvas, event));
        const outlined = hit && "place" in hit ? hit : null;
        if (JSON.stringify(outlined) !== JSON.stringify(timeline.hovered)) timeline.redraw();
        timeline.hovered = outlined;
        this.tooltips.run(async (superseded) => {
            if (!event || !hit) {
                hideTooltip();
            } else if ("lane" in hit) {
                const { label, unit } = hit.lane;
                const peak = hit.peak > hit.mean ? [`peak ${formatValue(hit.peak, unit)}`] : [];
                showTooltip(event, label, formatValue(hit.mean, unit), ...peak);
            } else {
                const { name, start, end } = await get("event", placeQuery(hit.place));
                const length = end > start ? `${formatDuration(end - start)} ` : "";
                const crowd = hit.others
                    ? [`${counted(hit.others, "shorter event")} here too`]
                    : [];
                if (!superseded())
                    showTooltip(event, name, `${length}at ${formatTime(start)}`, ...crowd);
            }
        });
    }

    private timeAt(event: MouseEvent): number {
        const { scale, canvas } = this.timeline;
        return Math.round(scale.time(clamp(pointIn(canvas, event).x, 0, scale.width)));
    }

    /** If the pointer is on one end of the selected range, the other end. */
    private oppositeEdge(event: MouseEvent): number | null {
        const { range } = this.store.state;
        const near = (time: number): boolean =>
            Math.abs(time - this.timeAt(event)) <= EDGE_REACH * this.timeline.scale.perPixel;
        if (range && near(range.start)) return range.end;
        return range && near(range.end) ? range.start : null;
    }

    private selectRange(canvas: HTMLCanvasElement, press: PointerEvent): void {
        const { store, timeline } = this;
        const fixed = this.oppositeEdge(press) ?? this.timeAt(press);
        const move = (event: PointerEvent): void => {
            const time = this.timeAt(event);
            const range = { start: Math.min(fixed, time), end: Math.max(fixed, time) };
            timeline.spotlight = time === fixed ? null : range;
            timeline.redraw();
        };
        followDrag(canvas, press, move, (dragged) => {
            if (dragged || canvas === timeline.ruler) {
                store.selectRange(dragged ? timeline.spotlight : null);
            } else {
                const hit = timeline.hitAt(pointIn(canvas, press));
                store.select(hit && "place" in hit ? hit.place : null);
            }
            timeline.spotlight = null;
        });
    }

    private pan(canvas: HTMLCanvasElement, press: PointerEvent): void {
        let previous = press;
        press.preventDefault();
        followDrag(canvas, press, (event) => {
            this.store.pan((previous.x - event.x) / canvas.clientWidth);
            this.timeline.scrollBy(previous.y - event.y);
            previous = event;
        });
    }

    private wheel(event: WheelEvent): void {
        const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_WHEEL_LINE;
        const { deltaX, deltaY } = event;
        this.hover(null);
        if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
            this.store.pan((unit * (deltaX || deltaY)) / this.timeline.scale.width);
        } else if (event.ctrlKey || event.metaKey || event.target === this.timeline.ruler) {
            this.store.zoom(ZOOM_PER_WHEEL_PIXEL ** (unit * deltaY), this.anchor);
        } else {
            return;
        }
        event.preventDefault();
    }
}
