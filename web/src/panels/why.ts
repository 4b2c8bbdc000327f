/** The answer of `weft why`, for the selected range, and the ways to ask it of an event. */

import { get } from "../api";
import type { Interval, Query, TimelineEvent, WhyLine } from "../api";
import { button, div, emptyState, make, moveByKeys, showError, tableRow } from "../dom";
import { groupTitle } from "../model";
import type { Store } from "../store";
import type { Timeline } from "../timeline/timeline";
import type { Panel } from "./panel";

/** Choosing a line makes its stretch the range. The answer stays, so that the next can be chosen. */
let held: { chosen: Interval; text: string; range: Interval | null } | null = null;

function askedRange({ state }: Store): Interval | null {
    return held?.chosen === state.range ? held.range : state.range;
}

export function askWhyOfRange(store: Store): void {
    held = null;
    store.update({ panel: "why" });
}

/** Makes the event the range, and shows what its own thread had to wait for. */
export function askWhy(store: Store, { lane, start, end }: TimelineEvent): void {
    const owner = store.model.lanesById.get(lane)?.owner;
    const asker = owner?.kind === "thread" ? owner.key : "";
    store.update({ range: end > start ? { start, end } : store.state.range, asker, panel: "why" });
}

/** Leads to the longest event that has the `label` of `query`, or else that of its event. */
export function slowestLink(store: Store, timeline: Timeline, query: Query): HTMLElement {
    const link = button("link", "Go to the slowest", () => {
        get("slowest", query).then((event) => {
            if (event) {
                store.fit(event);
                timeline.reveal(event);
            } else {
                link.replaceWith("No event on the timeline has just that name.");
            }
        }, showError);
    });
    return link;
}

function lineRow(store: Store, timeline: Timeline, { lead, text, example }: WhyLine): HTMLElement {
    if (!lead) {
        const className = lead === null ? "heading" : "muted";
        return tableRow(false, make("td", { colSpan: 3, className }, text));
    }
    // The terminal lines up a share and a time with spaces.
    const [, share = "", time = lead] = /^(.*?) *([\d.]+ \S+)$/.exec(lead) ?? [];
    const numbers = [share, time].map((part) => make("td", { className: "number" }, part));
    const row = tableRow(false, ...numbers, make("td", {}, text));
    if (!example) return row;
    Object.assign(row, { className: "leads", title: "Select the longest stretch of this" });
    const { range } = store.state;
    row.classList.toggle("chosen", range === held?.chosen && held.text === text);
    row.onclick = () => {
        row.closest("table")?.querySelector(".chosen")?.classList.remove("chosen");
        row.classList.add("chosen");
        const chosen = { start: example.start, end: example.end };
        held = { chosen, text, range: askedRange(store) };
        store.update({ range: held.chosen });
        timeline.pointOut(example, example.group);
        timeline.light(null);
    };
    return row;
}

export const whyPanel: Panel = {
    id: "why",
    title: "Why",
    inputs: (store) => [askedRange(store), store.state.asker],
    async build(store, timeline) {
        const asker = store.model.groups.get(store.state.asker);
        const range = askedRange(store);
        const lines = await get("why", {
            from: range?.start,
            to: range?.end,
            scope: store.state.asker,
        });
        const [first] = lines;
        if (lines.length === 1 && first) return emptyState("No answer", first.text);
        if (first && asker) first.text += ` This is what ${groupTitle(asker)} had to wait for.`;
        const rows = lines.map((line) => lineRow(store, timeline, line));
        if (rows[0]) rows[0].tabIndex = 0;
        const body = make("tbody", {}, ...rows);
        moveByKeys(body);
        return div("scrolling", make("table", { className: "answer" }, body));
    },
};
