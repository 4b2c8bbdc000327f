/** The three views of stacks. */

import { get } from "../api";
import { div, emptyState, make, span } from "../dom";
import { groupTitle, pathTo } from "../model";
import type { GroupNode } from "../model";
import type { Store } from "../store";
import { buildCallTree, formatWeight } from "./call_tree";
import type { CallNode } from "./call_tree";
import { FlameGraph } from "./flame_graph";
import { inScope, rangeQuery } from "./panel";
import type { Panel } from "./panel";
import { TreeTable } from "./tree_table";

const MAX_SCOPES = 200;
/** By the value of `state.stacks`: its title, and the lane that a report must have for it. */
const WEIGHTS = new Map<string, [title: string, lane?: string]>([
    ["", ["On the CPU"]],
    ["off-cpu", ["Off the CPU"]],
    ["wall", ["Wall clock"]],
    ["heap", ["Heap: allocated", "Heap"]],
    ["heap-peak", ["Heap: held at the peak", "Heap"]],
    ["heap-end", ["Heap: held at the end", "Heap"]],
    ["gpu-memory", ["GPU memory: allocated", "Memory in use"]],
    ["gpu-memory-peak", ["GPU memory: held at the peak", "Memory in use"]],
    ["gpu-memory-end", ["GPU memory: held at the end", "Memory in use"]],
]);

function weightOf({ state, model }: Store): string {
    return WEIGHTS.has(state.stacks) || model.sampleTypes.has(state.stacks) ? state.stacks : "";
}

function weightChooser(store: Store): HTMLElement {
    const lanes = new Set([...store.model.lanes.values()].map(({ label }) => label));
    const { sampleTypes, isTimeless } = store.model;
    const options = [...WEIGHTS]
        .filter(([value, [, lane]]) => !lane || lanes.has(lane) || value === weightOf(store))
        .filter(([value]) => !isTimeless && !sampleTypes.has(value))
        .map(([value, [title]]) => new Option(title, value));
    options.unshift(...[...sampleTypes].map(([value, name]) => new Option(name, value)));
    const chooser = make("select", { id: "stacks", ariaLabel: "Weight" }, ...options);
    chooser.value = weightOf(store);
    chooser.onchange = () => {
        store.update({ stacks: chooser.value });
    };
    return chooser;
}

/** Offers the processes and threads with the most samples. Off the CPU, those with none matter too. */
function scopeChooser(store: Store): HTMLElement {
    const samples = new Map<GroupNode, number>();
    for (const group of weightOf(store) ? store.model.groups.values() : []) {
        if (group.kind !== "gpu") samples.set(group, 0);
    }
    for (const { owner, events } of store.model.sampled) {
        for (const group of pathTo(owner)) samples.set(group, (samples.get(group) ?? 0) + events);
    }
    const options = [...samples]
        .sort(([, a], [, b]) => b - a)
        .slice(0, MAX_SCOPES)
        .map(([group]) => new Option(`${groupTitle(group)} (${group.kind})`, group.key));
    const chooser = make(
        "select",
        { id: "scope", ariaLabel: "Threads" },
        new Option("All threads", ""),
    );
    chooser.append(...options);
    chooser.value = store.state.scope;
    chooser.onchange = () => {
        store.update({ scope: chooser.value });
    };
    return chooser;
}

function inputs({ state, model }: Store): unknown[] {
    const sizes = [model.sampled.length, model.lanes.size, model.sampleTypes.size];
    return [state.range, state.scope, state.stacks, sizes];
}

function hint(store: Store): string {
    if (weightOf(store) || store.model.sampled.length || store.model.isTimeless) return "";
    return store.model.isFlat
        ? "A flat profile has no stacks. The Functions panel shows it."
        : "Record with “--sample process-tree”.";
}

async function build(
    store: Store,
    direction: "top-down" | "bottom-up",
    show: (tree: CallNode) => { element: HTMLElement },
): Promise<HTMLElement> {
    const stacks = weightOf(store);
    const query = { ...rangeQuery(store), scope: store.state.scope, direction, stacks };
    const tree = buildCallTree(await get("calltree", query));
    const isSampled = tree.unit === "sample";
    const cpuLane = store.model.sampled.find(({ kind }) => kind === "samples");
    const event = isSampled ? (cpuLane?.unit ?? "") : "";
    const omitsSamples = tree.unit === "cycle" && cpuLane && !store.state.scope;
    const omission = omitsSamples ? "without the CPU samples: choose their process" : "";
    const isTime = stacks && tree.unit === "nanosecond";
    const remark = isTime ? "added up over threads" : event || omission;
    const total = formatWeight(tree.total, tree.unit) + (remark ? `, ${remark}` : "");
    const units = isTime ? "such time" : `${isSampled && !event ? "CPU " : ""}${tree.unit}s`;
    const weights = tree.unit === "cycle" ? [] : [weightChooser(store)];
    return div(
        "stack",
        div("toolbar", ...weights, scopeChooser(store), span("muted", total)),
        tree.total ? show(tree).element : emptyState(`No ${units} ${inScope(store)}`, hint(store)),
    );
}

export const flameGraphPanel: Panel = {
    id: "flame",
    title: "Flame graph",
    inputs: (store) => [inputs(store), store.state.search],
    build: (store) => build(store, "top-down", (tree) => new FlameGraph(tree, store.state.search)),
};

export const topDownPanel: Panel = {
    id: "top-down",
    title: "Top-down",
    inputs,
    build: (store) => build(store, "top-down", (tree) => new TreeTable(store, tree, true)),
};

export const bottomUpPanel: Panel = {
    id: "bottom-up",
    title: "Bottom-up",
    inputs,
    build: (store) => build(store, "bottom-up", (tree) => new TreeTable(store, tree, false)),
};
