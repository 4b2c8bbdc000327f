/** The selected event: every column of its row, its backtrace, and what it is linked to. */

import { get, placeQuery } from "../api";
import type { Details, TimelineEvent } from "../api";
import { button, div, emptyState, make, showError, span } from "../dom";
import type { Child } from "../dom";
import { baseName, formatDuration, formatNumber, formatTime } from "../format";
import { groupTitle, pathTo } from "../model";
import type { Store } from "../store";
import type { Timeline } from "../timeline/timeline";
import type { Panel } from "./panel";
import { sourceLink } from "./source";
import { askWhy, slowestLink } from "./why";

const WAITING_LANES = /^(OS runtime|MPI|State)$/;
const GROUP_KINDS = { host: "Host", process: "Process", gpu: "Device", thread: "Thread" };

function section(title: string, content: Child): HTMLElement {
    return make("section", {}, make("h3", {}, title), content);
}

function field(name: string, meaning: string, ...value: Child[]): HTMLElement[] {
    return [make("dt", { title: meaning }, name), make("dd", {}, ...value)];
}

function summary(store: Store, event: TimelineEvent): HTMLElement {
    const lane = store.model.lanesById.get(event.lane);
    const duration = event.end - event.start;
    const value = `${formatNumber(event.value ?? 0)} ${lane?.unit ?? ""}`;
    return make(
        "dl",
        {},
        ...field("Name", "", make("strong", {}, event.name)),
        ...field("Start", "", formatTime(event.start)),
        ...(duration ? field("Duration", "", formatTime(duration)) : []),
        ...(event.value === undefined ? [] : field("Value", "", value)),
        ...pathTo(lane?.owner ?? null).flatMap((group) =>
            field(GROUP_KINDS[group.kind], "", groupTitle(group)),
        ),
        ...field("Lane", "", lane?.label ?? ""),
    );
}

function questions(store: Store, timeline: Timeline, event: TimelineEvent): HTMLElement {
    const why = button("link", "Why did this take so long?", () => {
        askWhy(store, event);
    });
    return div("questions", why, slowestLink(store, timeline, placeQuery(event)));
}

/** It comes later than the rest, since the first one has to read all waits. */
async function addWait(
    store: Store,
    timeline: Timeline,
    event: TimelineEvent,
    list: HTMLElement,
): Promise<void> {
    list.ariaBusy = "true";
    const wait = await get("wait", placeQuery(event)).finally(() => (list.ariaBusy = null));
    if (!wait.kind) return;
    list.append(...field("Wait", "", wait.kind, wait.target ? `: ${wait.target}` : ""));
    const cause = store.model.groups.get(wait.cause ?? "");
    if (!cause) return;
    const jump = button("link", `${groupTitle(cause)} of ${wait.program ?? ""}`, () => {
        timeline.pointOut(event, cause.key);
    });
    const doing = wait.meanwhile ? `, which was in ${wait.meanwhile}` : "";
    list.append(...field("Waited for", "", jump, doing, wait.isInferred ? " (inferred)" : ""));
}

function columns(details: Details): HTMLElement {
    const fields = details.columns.flatMap(({ name, meaning, value, label }) => {
        if (value === null) return field(name, meaning, span("muted", "null"));
        return field(
            name,
            meaning,
            label ?? value,
            span("muted", label === null ? "" : ` (${value})`),
        );
    });
    return make("dl", {}, ...fields);
}

function backtrace(store: Store, details: Details): HTMLElement {
    const frames = details.backtrace.map((frame) => {
        const { name, module, inlined } = frame;
        const where = span("muted", inlined ? " inlined " : ` ${baseName(module)} `);
        return make("li", { title: module }, name, where, sourceLink(store, frame));
    });
    return make("ol", { className: "backtrace" }, ...frames);
}

function linked(store: Store, timeline: Timeline, event: TimelineEvent): HTMLElement {
    const items = store.links.map(({ from, to, leads, follows }) => {
        const causes =
            from.lane === event.lane && from.track === event.track && from.index === event.index;
        const other = causes ? to : from;
        const delay = formatDuration(to.start - from.start);
        const jump = button("link", other.name, () => {
            timeline.reveal(other);
        });
        if (leads && follows) {
            const process = store.model.lanesById.get(other.lane)?.owner?.enclosing;
            const where = span("muted", process ? ` in ${groupTitle(process)}` : "");
            return div("", causes ? `${follows} by ` : `${leads} by `, jump, where);
        }
        const when = span("muted", ` ${delay} ${causes ? "later" : "earlier"}`);
        return div("", causes ? "Launched " : "Launched by ", jump, when);
    });
    return div("", ...items);
}

export const detailsPanel: Panel = {
    id: "details",
    title: "Details",
    inputs: ({ state, selected, links }) => [state.selection, selected, links.length],
    async build(store, timeline) {
        const event = store.selected;
        if (!event) {
            const hint = "Click an event to see its columns and its backtrace.";
            return store.state.selection ? div("") : emptyState("Nothing is selected", hint);
        }
        const details = await get("details", placeQuery(event));
        const facts = summary(store, event);
        const first = div("", section("Event", facts));
        const lane = store.model.lanesById.get(event.lane);
        if (event.end > event.start) facts.before(questions(store, timeline, event));
        if (lane && WAITING_LANES.test(lane.label))
            addWait(store, timeline, event, facts).catch(showError);
        if (store.links.length) first.append(section("Links", linked(store, timeline, event)));
        const content = div("details", first);
        if (details.columns.length) content.append(section(details.table, columns(details)));
        if (details.backtrace.length) {
            content.append(section("Backtrace", backtrace(store, details)));
        }
        return content;
    },
};
