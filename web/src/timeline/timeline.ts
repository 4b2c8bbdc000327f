/** The lanes: which rows are on screen, what is drawn in them, and what lies under a point. */

import type { Interval, Lane, Link, Place, TimelineEvent } from "../api";
import { beginFrame, oncePerFrame, Scale } from "../canvas";
import type { Box, Context } from "../canvas";
import { byId, pixels } from "../dom";
import type { Point } from "../dom";
import { clamp, formatDuration } from "../format";
import { pathTo } from "../model";
import type { GroupNode, LaneNode } from "../model";
import type { Store } from "../store";
import { colors } from "../theme";
import { Arrows, lineBetween, paintLines } from "./arrows";
import {
    layOut,
    layOutPinned,
    ROW_PADDING,
    RowList,
    startsFolded,
    TRACK_HEIGHT,
    unfolding,
} from "./layout";
import type { Row } from "./layout";
import { TrackLoader } from "./loader";
import type { TrackRef } from "./loader";
import { nameElement } from "./names";
import { usageColor } from "./overview";
import {
    drawnEnd,
    drawnStart,
    paintGraph,
    paintInstants,
    paintSamples,
    paintSpans,
    paintStates,
} from "./paint";
import type { Band } from "./paint";
import { CriticalPath } from "./path";
import { paintRuler, paintSpotlight, ticksOf } from "./ruler";

/** How far from a narrow event the pointer may be, in pixels. */
const REACH = 4;
/** Rows this far off screen are loaded too, so that scrolling seldom shows an empty one. */
const PRELOAD_HEIGHT = 40;

interface ShownRow {
    row: Row;
    y: number;
}

interface EventHit {
    place: Place;
    interval: Interval;
    /** How many shorter events share its pixel. */
    others: number;
}

type Hit = EventHit | { lane: Lane; mean: number; peak: number };

function bandOf({ row, y }: ShownRow, track: number): { y: number; height: number } {
    if (row.kind !== "lane" || row.lane?.kind === "counter") {
        return { y: y + ROW_PADDING + 1, height: row.height - 2 * ROW_PADDING - 2 };
    }
    const depth = Math.min(track, row.depth - 1);
    return { y: y + ROW_PADDING + depth * TRACK_HEIGHT, height: TRACK_HEIGHT - 1 };
}

/** The tracks of a row that lie between two heights. A thread's states all lie in one place. */
function tracksOf(shown: ShownRow, top: number, bottom: number): TrackRef[] {
    const { lane, depth } = shown.row;
    if (!lane) return [];
    const length = lane.kind === "states" ? lane.tracks : depth;
    return Array.from({ length }, (_, track) => ({ lane, track })).filter(({ track }) => {
        const { y, height } = bandOf(shown, track);
        return y <= bottom && y + height + 1 > top;
    });
}

export class Timeline {
    readonly canvas = byId("plot", HTMLCanvasElement);
    readonly ruler = byId("ruler", HTMLCanvasElement);
    readonly redraw = oncePerFrame(() => {
        this.draw();
    });
    /** Lit up in place of the selected range: one that is being dragged out, or a finding. */
    spotlight: Interval | null = null;
    hovered: EventHit | null = null;
    readonly arrows: Arrows;
    readonly path: CriticalPath;

    private readonly scroller = byId("lanes", HTMLElement);
    private readonly loader = new TrackLoader(this.redraw);
    private rows = new RowList();
    private pinned = new RowList();
    private laidOutFor: unknown[] = [];
    private namedFor = "";
    /** The key of the row that the search has led to. */
    private litRow = "";

    constructor(private readonly store: Store) {
        this.arrows = new Arrows(store, this.redraw);
        this.path = new CriticalPath(store, this);
        let { panel } = store.state;
        store.listen(() => {
            if (store.state.panel !== panel) this.spotlight = null;
            panel = store.state.panel;
            // Asking now, and not in the next frame, often has the answer here in time for it.
            this.load();
            this.redraw();
        });
        // At once: until it is drawn again, the canvas is stretched away from the rows' names.
        new ResizeObserver(() => {
            this.draw();
            this.keepSelectionInView();
        }).observe(this.scroller);
        this.scroller.onscroll = () => {
            const scroll = Math.round(this.scroller.scrollTop);
            // While lanes are still arriving, the place that a link asks for may not exist yet.
            if (scroll !== this.scroll) store.update({ scroll });
        };
    }

    get scale(): Scale {
        return new Scale(this.store.window, this.canvas.clientWidth);
    }

    scrollBy(distance: number): void {
        this.store.update({ scroll: clamp(this.scroll + distance, 0, this.scrollRange) });
    }

    /** Selects an event, and moves the view no more than it takes to see it. */
    reveal(event: TimelineEvent): void {
        const { store, scale } = this;
        const lane = store.model.lanesById.get(event.lane);
        if (!lane) return;
        const length = scale.window.end - scale.window.start;
        const duration = event.end - event.start;
        if (duration > 0 && duration < 2 * REACH * scale.perPixel) {
            store.fit(event, 10);
        } else if (duration > length) {
            store.fit(event);
        } else if (event.end < scale.window.start || event.start > scale.window.end) {
            const start = event.start - Math.max(length / 10, (length - duration) / 2);
            store.setWindow({ start, end: start + length });
        }
        this.litRow = "";
        store.select(event);
        const others = store.state.toggled.filter((key) => key !== lane.key);
        store.update({ toggled: startsFolded(lane) ? [...others, lane.key] : others });
        this.revealRow(lane.owner, lane.key, event.track * TRACK_HEIGHT);
    }

    /** Goes to a stretch of a group's time and lights it up, leaving the selected range alone. */
    pointOut(interval: Interval, groupKey: string): void {
        const { store } = this;
        store.fit(interval, 0.25);
        const group = store.model.groups.get(groupKey);
        if (group) this.revealRow(group, group.key);
        this.spotlight = interval;
        this.redraw();
    }

    showGroup(group: GroupNode): void {
        this.revealRow(group, group.key);
        const row = this.rows.byKey.get(group.key);
        this.store.update({ scroll: clamp(row?.top ?? 0, 0, this.scrollRange) });
        this.litRow = group.key;
    }

    /** The same for a lane, and without moving in time. Null puts the light out. */
    light(interval: Interval | null, lane?: LaneNode): void {
        if (lane) this.revealRow(lane.owner, lane.key);
        this.spotlight = interval;
        this.redraw();
    }

    /** The drawer may have grown over it. */
    private keepSelectionInView(): void {
        const { selected } = this.store;
        const box = selected && this.boxOf(selected, selected);
        const hidden = box ? box.y + 2 * box.height - this.scroller.clientHeight : 0;
        if (hidden > 0) this.scrollBy(hidden);
    }

    private revealRow(group: GroupNode | null, key: string, offset = 0): void {
        const { store } = this;
        store.update({ toggled: unfolding(store.model, store.state.toggled, group) });
        this.layOut();
        const row = this.rows.byKey.get(key) ?? this.rows.byKey.get(group?.key ?? "");
        if (!row || this.pinned.byKey.has(key)) return;
        const y = row.top + Math.min(offset, row.height - TRACK_HEIGHT) - this.scroll;
        const room = this.scroller.clientHeight - this.pinnedHeight;
        if (y < 0 || y + 2 * TRACK_HEIGHT > room) this.scrollBy(y - room / 3);
    }

    hitAt({ x, y }: Point): Hit | null {
        const { scale } = this;
        const time = scale.time(x);
        const shown = y < this.pinnedHeight ? this.shownPinned() : this.shownScrolled(0);
        let nearest: Hit | null = null;
        let least = REACH * scale.perPixel;
        for (const { lane, track } of shown.flatMap((row) => tracksOf(row, y, y))) {
            const data = this.loader.get(lane, track);
            if (!data) continue;
            const cell = Math.floor((time - data.grid.start) / data.grid.step);
            const [mean, peak] = [data.means[cell], data.peaks[cell]];
            if (mean !== undefined && peak !== undefined && !isNaN(peak)) {
                return { lane, mean, peak };
            }
            for (const bucket of data.buckets) {
                const { index, start, duration, count } = bucket;
                const from = drawnStart(data.grid, bucket);
                const to = drawnEnd(data.grid, bucket);
                const distance = Math.max(from - time, time - to, 0);
                if (distance > least) continue;
                least = distance;
                const interval = { start, end: start + duration };
                nearest = { place: { lane: lane.id, track, index }, interval, others: count - 1 };
            }
        }
        return nearest;
    }

    private get pinnedHeight(): number {
        return Math.min(this.pinned.height, Math.floor(0.7 * this.scroller.clientHeight));
    }

    private get scrollRange(): number {
        return Math.max(0, this.rows.height + this.pinnedHeight - this.scroller.clientHeight);
    }

    private get scroll(): number {
        return Math.round(clamp(this.store.state.scroll, 0, this.scrollRange));
    }

    private shownPinned(): ShownRow[] {
        return this.pinned.between(0, this.pinnedHeight).map((row) => ({ row, y: row.top }));
    }

    private shownScrolled(margin: number): ShownRow[] {
        const { scroll, pinnedHeight } = this;
        const bottom = scroll + this.scroller.clientHeight - pinnedHeight;
        return this.rows
            .between(scroll - margin, bottom + margin)
            .map((row) => ({ row, y: row.top - scroll + pinnedHeight }));
    }

    private layOut(): void {
        const { model, state } = this.store;
        const inputs = [model, state.toggled, state.pinned];
        if (inputs.every((input, i) => input === this.laidOutFor[i])) return;
        this.laidOutFor = inputs;
        this.rows = layOut(model, state.toggled);
        this.pinned = layOutPinned(model, state.pinned, state.toggled);
        this.namedFor = "";
    }

    private placeNames(pinned: ShownRow[], scrolled: ShownRow[]): void {
        const tops = [...pinned, ...scrolled].map(({ row }) => row.lane?.high);
        if (!this.store.state.search) this.litRow = "";
        const inputs = [this.scroll, this.scroller.clientHeight, this.litRow, tops].join();
        if (inputs === this.namedFor) return;
        this.namedFor = inputs;
        const fill = (id: string, shown: ShownRow[]): HTMLElement => {
            const column = byId(id, HTMLElement);
            const focused = column.querySelector<HTMLElement>(".row:focus-within")?.dataset.key;
            const elements = shown.map(({ row, y }) => nameElement(this.store, row, y));
            elements.find(({ dataset }) => dataset.key === this.litRow)?.classList.add("found");
            column.replaceChildren(...elements);
            const successor = elements.find((element) => element.dataset.key === focused);
            successor?.querySelector("button")?.focus({ preventScroll: true });
            return column;
        };
        fill("names", scrolled);
        fill("pinned-names", pinned).style.height = pixels(this.pinnedHeight);
        byId("spacer", HTMLElement).style.height = pixels(this.scrollRange);
        if (Math.round(this.scroller.scrollTop) !== this.scroll)
            this.scroller.scrollTop = this.scroll;
    }

    private load(): void {
        this.layOut();
        const bottom = this.scroller.clientHeight + PRELOAD_HEIGHT;
        const tracks = [
            ...this.shownPinned().flatMap((row) => tracksOf(row, 0, this.pinnedHeight)),
            ...this.shownScrolled(PRELOAD_HEIGHT).flatMap((row) =>
                tracksOf(row, -PRELOAD_HEIGHT, bottom),
            ),
        ];
        this.loader.want(tracks, this.scale, this.store.state.search);
        const groups = [...this.shownPinned(), ...this.shownScrolled(PRELOAD_HEIGHT)].flatMap(
            ({ row }) =>
                row.kind === "process" && row.folded
                    ? row.key
                    : row.lane?.owner?.kind === "thread"
                      ? row.lane.owner.key
                      : [],
        );
        this.arrows.want(this.scale, [...new Set(groups)]);
        this.path.want(this.scale, [...new Set(groups)]);
        this.canvas.ariaBusy = "true";
    }

    private draw(): void {
        this.load();
        const { scale, store, pinnedHeight } = this;
        const height = this.scroller.clientHeight;
        const pinned = this.shownPinned();
        const scrolled = this.shownScrolled(0);
        this.placeNames(pinned, scrolled);

        const context = beginFrame(this.canvas);
        this.paintRows(context, scrolled, pinnedHeight, height);
        this.paintRows(context, pinned, 0, pinnedHeight);
        const heights = new Map<number, number | null>();
        const heightOf = (lane: number): number | null => {
            if (!heights.has(lane)) heights.set(lane, this.heightOf(lane));
            return heights.get(lane) ?? null;
        };
        this.path.paint(context, scale, heightOf);
        this.arrows.paint(context, scale, heightOf, this.path.wakes);
        const range = this.spotlight ?? store.state.range;
        if (range) paintSpotlight(context, scale, range, height);
        this.paintOutlines(context);
        for (const link of store.links) this.paintArrow(context, link);

        paintRuler(beginFrame(this.ruler), scale, range, this.ruler.clientHeight);
        const length = formatDuration(scale.window.end - scale.window.start);
        byId("window-length", HTMLElement).textContent = `${length} on screen`;
        this.canvas.ariaBusy = String(
            store.indexing || !this.loader.current || !this.arrows.current || !this.path.current,
        );
    }

    private paintRows(context: Context, rows: ShownRow[], top: number, bottom: number): void {
        const { scale } = this;
        context.save();
        context.beginPath();
        context.rect(0, top, scale.width, bottom - top);
        context.clip();
        for (const { row, y } of rows) {
            context.fillStyle = colors().group;
            if (row.kind !== "lane") context.fillRect(0, y, scale.width, row.height);
            context.fillStyle = row.kind === "lane" ? colors().grid : colors().line;
            context.fillRect(0, y, scale.width, 1);
        }
        context.fillStyle = colors().grid;
        for (const time of ticksOf(scale).times) {
            context.fillRect(Math.round(scale.x(time)), top, 1, bottom - top);
        }
        for (const shown of rows) {
            for (const { track } of tracksOf(shown, top, bottom)) {
                const band = { context, scale, ...bandOf(shown, track) };
                if (shown.row.lane) this.paintTrack(band, shown.row.lane, track);
            }
        }
        context.restore();
    }

    private paintTrack(band: Band, lane: LaneNode, track: number): void {
        const data = this.loader.get(lane, track);
        if (!data) return;
        if (lane.kind === "states") {
            const [preempted, blocked] = [this.loader.get(lane, 1), this.loader.get(lane, 2)];
            if (track === 0 && preempted && blocked) paintStates(band, data, preempted, blocked);
        } else if (lane.kind === "counter" || lane.kind === "usage") {
            const { context } = band;
            const color = colors()[usageColor(lane)];
            context.globalAlpha = 0.35;
            if (lane.kind === "counter") paintGraph(band, data.grid, data.peaks, lane, color);
            context.globalAlpha = 0.6;
            paintGraph(band, data.grid, data.means, lane, color);
            context.globalAlpha = 1;
        } else {
            const painters = { instants: paintInstants, samples: paintSamples };
            const isSparse = lane.kind === "instants" || lane.kind === "samples";
            (isSparse ? painters[lane.kind as keyof typeof painters] : paintSpans)(band, data);
        }
    }

    /** Where an event is drawn, or else the folded group that hides it. It may be off screen. */
    private boxOf(place: Place, { start, end }: Interval): (Box & { isPinned: boolean }) | null {
        const lane = this.store.model.lanesById.get(place.lane);
        if (!lane?.owner) return null;
        const key = lane.owner.summary === lane ? lane.owner.key : lane.key;
        const pinned = this.pinned.byKey.get(key);
        const keys = [
            key,
            ...pathTo(lane.owner)
                .map((group) => group.key)
                .reverse(),
        ];
        const row = pinned ?? keys.map((candidate) => this.rows.byKey.get(candidate)).find(Boolean);
        if (!row) return null;
        const y = pinned ? row.top : row.top - this.scroll + this.pinnedHeight;
        const x = this.scale.clippedX(start);
        const width = Math.max(1, this.scale.clippedX(end) - x);
        return { x, width, isPinned: Boolean(pinned), ...bandOf({ row, y }, place.track) };
    }

    private readonly heightOf = (lane: number): number | null => {
        const box = this.boxOf({ lane, track: 0, index: 0 }, this.scale.window);
        return (
            box &&
            Math.max(
                box.y + box.height / 2,
                box.isPinned || !this.pinnedHeight
                    ? -Infinity
                    : this.pinnedHeight + TRACK_HEIGHT / 2,
            )
        );
    };

    private paintOutlines(context: Context): void {
        const outline = (place: Place, interval: Interval, lineWidth: number): void => {
            const box = this.boxOf(place, interval);
            if (!box) return;
            // A row that has scrolled under the pinned ones is hidden by them.
            const top = box.isPinned ? 0 : this.pinnedHeight;
            context.save();
            context.beginPath();
            context.rect(0, top, this.scale.width, this.scroller.clientHeight);
            context.clip();
            Object.assign(context, { lineWidth, strokeStyle: colors().text });
            context.strokeRect(Math.round(box.x), box.y, Math.round(box.width), box.height);
            context.restore();
        };
        const { hovered } = this;
        const { selected } = this.store;
        if (hovered) outline(hovered.place, hovered.interval, 1);
        if (selected) outline(selected, selected, 2);
    }

    private paintArrow(context: Context, link: Link): void {
        if (link.times) {
            const ends = [link.from.lane, link.times[0], link.to.lane, link.times[1]] as const;
            paintLines(context, lineBetween(this.scale, this.heightOf, ends), colors().text, 2);
            return;
        }
        const [from, to] = [this.boxOf(link.from, link.from), this.boxOf(link.to, link.to)];
        if (!from || !to) return;
        // Work often starts before its call returns, and an arrow should not point back in time.
        const startX = clamp(to.x, from.x, from.x + from.width / 2);
        const startY = from.y + from.height / 2;
        const endY = to.y + to.height / 2;
        const bend = 30;
        Object.assign(context, {
            lineWidth: 1.5,
            strokeStyle: colors().text,
            fillStyle: colors().text,
        });
        context.beginPath();
        context.moveTo(startX, startY);
        context.bezierCurveTo(startX, endY, to.x - bend, endY, to.x - 6, endY);
        context.stroke();
        context.beginPath();
        context.arc(startX, startY, 2.5, 0, 2 * Math.PI);
        context.moveTo(to.x, endY);
        context.lineTo(to.x - 7, endY - 4);
        context.lineTo(to.x - 7, endY + 4);
        context.fill();
    }
}
