/** Who started whom, with each process's command line and its life as a bar. */

import { get } from "../api";
import type { Interval, ProcessInfo } from "../api";
import { emptyState, make, span } from "../dom";
import { formatDuration, formatValue } from "../format";
import { inScope } from "./panel";
import type { Panel } from "./panel";
import { headerCell, numberCell } from "./table";
import { TreeTable } from "./tree_table";

/** With more processes than this, the tree starts out folded below its top. */
const MOST_UNFOLDED = 1000;

interface ProcessNode extends Omit<ProcessInfo, "parent"> {
    name: string;
    depth: number;
    parent: ProcessNode | null;
    children: ProcessNode[];
}

function buildTree(first: ProcessInfo, processes: ProcessInfo[]): ProcessNode {
    const nodeOf = (info: ProcessInfo): ProcessNode => ({
        ...info,
        name: info.label,
        depth: 0,
        parent: null,
        children: [],
    });
    const root = nodeOf(first);
    const nodes = new Map(processes.map((info) => [info.key, nodeOf(info)]));
    for (const { key, parent } of processes) {
        const node = nodes.get(key) ?? root;
        node.parent = nodes.get(parent ?? "") ?? root;
        node.parent.children.push(node);
    }
    // The list grows as it is walked.
    const walked = [root];
    for (const { depth, children } of walked) {
        for (const child of children) walked.push(Object.assign(child, { depth: depth + 1 }));
    }
    return root;
}

function lifeCell(life: Interval, whole: Interval): HTMLElement {
    const percent = (time: number): string =>
        `${String((100 * (time - whole.start)) / (whole.end - whole.start))}%`;
    const cell = make("td", { className: "life" });
    cell.style.setProperty("--from", percent(life.start));
    cell.style.setProperty("--to", percent(life.end));
    return cell;
}

export const processesPanel: Panel = {
    id: "processes",
    title: "Processes",
    inputs: ({ state, model }) => [state.range, model.bounds],
    async build(store, timeline) {
        const whole = store.state.range ?? store.model.bounds;
        const processes = (await get("processes"))
            .filter(({ start, end }) => start <= whole.end && end >= whole.start)
            .sort((a, b) => a.start - b.start);
        if (!processes[0]) return emptyState(`No processes ${inScope(store)}`);
        const root = buildTree(processes[0], processes);
        const table = new TreeTable<ProcessNode>(root, {
            head: [
                headerCell("Process", false),
                headerCell("Life", false),
                ...["Wall time", "Peak RSS", "PID"].map((title) => headerCell(title, true)),
            ],
            cells: (node, label) => [
                make(
                    "td",
                    { className: "name", title: node.command ?? "" },
                    ...label,
                    span("muted", `  ${node.command ?? ""}`),
                ),
                lifeCell(node, whole),
                numberCell(formatDuration(node.end - node.start)),
                numberCell(node.peakRss ? formatValue(node.peakRss, "B") : ""),
                numberCell(String(node.pid)),
            ],
            follows: () => processes.length <= MOST_UNFOLDED,
            choose: (node) => {
                timeline.pointOut(node, node.key);
            },
        });
        for (const top of root.children) table.unfold(top);
        return table.element;
    },
};
