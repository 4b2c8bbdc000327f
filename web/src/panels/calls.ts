/** The three views of stacks. */

import { div, emptyState, span } from "../dom";
import type { Store } from "../store";
import { CallTree, formatWeight } from "./call_tree";
import { flameView, tableView } from "./call_views";
import { inScope } from "./panel";
import type { Panel } from "./panel";
import { framesChooser, scopeChooser, stacksQuery, weightChooser, weightOf } from "./stack_choices";

function inputs({ state, model }: Store): unknown[] {
    const sizes = [model.sampled.length, model.lanes.size, model.sampleTypes.size];
    return [state.range, state.scope, state.stacks, state.frames, sizes, model.hasPython];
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
    show: (tree: CallTree) => HTMLElement,
): Promise<HTMLElement> {
    const stacks = weightOf(store);
    const tree = await CallTree.fetch({ ...stacksQuery(store), direction });
    const isSampled = tree.unit === "sample";
    const cpuLane = store.model.sampled.find(({ kind }) => kind === "samples");
    const event = isSampled ? (cpuLane?.unit ?? "") : "";
    const omitsSamples = tree.unit === "cycle" && cpuLane && !store.state.scope;
    const omission = omitsSamples ? "without the CPU samples: choose their process" : "";
    const isTime = stacks && tree.unit === "nanosecond";
    const remark = isTime ? "added up over threads" : event || omission;
    const total = formatWeight(tree.root.total, tree.unit) + (remark ? `, ${remark}` : "");
    const units = isTime ? "such time" : `${isSampled && !event ? "CPU " : ""}${tree.unit}s`;
    const weights = tree.unit === "cycle" ? [] : [weightChooser(store)];
    const { range, scope } = store.state;
    const mayHaveOthers = range && (stacks || store.model.sampled.length);
    const nothing = mayHaveOthers
        ? emptyState(
              "None in this range",
              `No ${units} lie in it. Widen it, or press Esc to clear it.`,
          )
        : emptyState(
              `No ${units} ${scope ? "of that thread or process" : inScope(store)}`,
              hint(store),
          );
    const choosers = [...weights, scopeChooser(store), framesChooser(store, true)];
    return div(
        "stack",
        div("toolbar", ...choosers, span("muted", total)),
        tree.root.total ? show(tree) : nothing,
    );
}

export const flameGraphPanel: Panel = {
    id: "flame",
    title: "Flame graph",
    inputs: (store) => [inputs(store), store.state.search],
    build: (store) => build(store, "top-down", (tree) => flameView(store, tree)),
};

export const topDownPanel: Panel = {
    id: "top-down",
    title: "Top-down",
    inputs,
    build: (store) => build(store, "top-down", (tree) => tableView(store, tree, true)),
};

export const bottomUpPanel: Panel = {
    id: "bottom-up",
    title: "Bottom-up",
    inputs,
    build: (store) => build(store, "bottom-up", (tree) => tableView(store, tree, false)),
};
