/** Which stacks the call trees, the functions and the source are about. */

import type { Query } from "../api";
import { make } from "../dom";
import { groupTitle, pathTo } from "../model";
import type { GroupNode } from "../model";
import type { Store } from "../store";
import { rangeQuery } from "./panel";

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

export function weightOf({ state, model }: Store): string {
    return WEIGHTS.has(state.stacks) || model.sampleTypes.has(state.stacks) ? state.stacks : "";
}

export function weightChooser(store: Store): HTMLElement {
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
export function scopeChooser(store: Store): HTMLElement {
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

export function framesChooser(store: Store, offersInterpreter: boolean): HTMLElement {
    const options = [
        new Option("With inlined calls", ""),
        new Option("Without inlined calls", "plain"),
    ];
    if (offersInterpreter && store.model.hasPython)
        options.push(new Option("With Python’s own C frames", "interpreter"));
    const chooser = make("select", { id: "frames", ariaLabel: "Frames" }, ...options);
    chooser.value = options.some(({ value }) => value === store.state.frames)
        ? store.state.frames
        : "";
    chooser.onchange = () => {
        store.update({ frames: chooser.value });
    };
    return chooser;
}

export function stacksQuery(store: Store): Query {
    const { scope, frames } = store.state;
    const [plain, interpreter] = [Number(frames === "plain"), Number(frames === "interpreter")];
    return { ...rangeQuery(store), scope, stacks: weightOf(store), plain, interpreter };
}
