/** The one place where the view changes. Every part of the page listens to it. */

import { get, Latest, placeQuery } from "./api";
import type { Interval, Link, Place, TimelineEvent } from "./api";
import { showError } from "./dom";
import { clamp } from "./format";
import { Model } from "./model";
import { formatState, parseState } from "./state";
import type { ViewState } from "./state";

const SHORTEST_WINDOW = 100;
/** Browsers refuse to rewrite the address many times a second. */
const URL_DELAY_MS = 150;

export class Store {
    state = parseState(location.hash);
    model = new Model({
        start: 0,
        end: 0,
        isFlat: false,
        isTimeless: false,
        hasPython: false,
        hasDiff: false,
        sampleTypes: [],
        groups: [],
        lanes: [],
    });
    indexing = true;
    /** The event that `state.selection` names and the arrows from it, once they have arrived. */
    selected: TimelineEvent | null = null;
    links: Link[] = [];

    private readonly listeners: (() => void)[] = [];
    private readonly selectionJobs = new Latest(showError);
    private requestedPlace = "null";
    private rangePanel = "";
    private urlTimer = 0;

    constructor() {
        addEventListener("hashchange", () => {
            this.update(parseState(location.hash));
        });
    }

    listen(listener: () => void): void {
        this.listeners.push(listener);
    }

    update(change: Partial<ViewState>): void {
        this.state = { ...this.state, ...change };
        clearTimeout(this.urlTimer);
        this.urlTimer = setTimeout(() => {
            history.replaceState(null, "", `#${formatState(this.state)}`);
        }, URL_DELAY_MS);
        this.notify();
    }

    notify(): void {
        this.followSelection();
        for (const listener of this.listeners) listener();
    }

    get window(): Interval {
        return this.state.window ? this.withinBounds(this.state.window) : this.model.bounds;
    }

    setWindow(wanted: Interval): void {
        const { bounds } = this.model;
        const whole = wanted.end - wanted.start >= bounds.end - bounds.start;
        this.update({ window: whole ? null : this.withinBounds(wanted) });
    }

    /** `anchor` is the part of the window, from 0 to 1, that stays in place. */
    zoom(factor: number, anchor: number): void {
        const { start, end } = this.window;
        const length = Math.max((end - start) * factor, SHORTEST_WINDOW);
        const newStart = start + anchor * (end - start - length);
        this.setWindow({ start: newStart, end: newStart + length });
    }

    pan(windows: number): void {
        const { start, end } = this.window;
        const shift = windows * (end - start);
        this.setWindow({ start: start + shift, end: end + shift });
    }

    /** Centres `interval`, with `margin` times its length on each side. */
    fit({ start, end }: Interval, margin = 0.1): void {
        const padding = Math.max((end - start) * margin, start === end ? 1e4 : SHORTEST_WINDOW / 2);
        this.setWindow({ start: start - padding, end: end + padding });
    }

    select(place: Place | null): void {
        const selection = place && this.model.selectionOf(place);
        if (this.state.panel !== "details") this.rangePanel = this.state.panel;
        this.update({ selection, panel: selection ? "details" : this.rangePanel });
    }

    /** Leaves the details of an event for the panel before them, which follows the range. */
    selectRange(range: Interval | null): void {
        const leavesDetails = range && this.state.panel === "details";
        this.update({
            range,
            asker: "",
            panel: leavesDetails ? this.rangePanel : this.state.panel,
        });
    }

    private withinBounds(wanted: Interval): Interval {
        const { start, end } = this.model.bounds;
        const length = clamp(wanted.end - wanted.start, SHORTEST_WINDOW, end - start);
        const first = clamp(wanted.start, start, end - length);
        return { start: first, end: first + length };
    }

    private followSelection(): void {
        const place = this.model.placeOf(this.state.selection);
        // The other end of an arrow may lie in a lane that is indexed later.
        const wanted = JSON.stringify(place && [place, this.indexing]);
        if (wanted === this.requestedPlace) return;
        this.requestedPlace = wanted;
        this.selected = null;
        this.links = [];
        this.selectionJobs.run(async (superseded) => {
            if (!place) return;
            const event = await get("event", placeQuery(place));
            if (superseded()) return;
            this.selected = event;
            this.notify();
            const links = await get("links", placeQuery(place));
            if (superseded()) return;
            this.links = links;
            this.notify();
        });
    }
}
