/** The sampled stacks as a tree. */

import type { CallTreeData, Frame } from "../api";
import { counted, formatDuration, formatNumber, formatValue } from "../format";

export interface CallNode extends Frame {
    total: number;
    self: number;
    unit: CallTreeData["unit"];
    /** 0 for the root, which stands for all samples. */
    depth: number;
    parent: CallNode | null;
    children: CallNode[];
    /** Of the root: whether any function has a source file. */
    hasSources?: boolean;
}

/** Samples, cycles and counts are bare numbers. */
export function formatAmount(weight: number, unit: CallNode["unit"]): string {
    if (unit === "byte") return formatValue(weight, "B");
    return unit === "nanosecond" ? formatDuration(weight) : formatNumber(weight);
}

/** With its unit. */
export function formatWeight(weight: number, unit: CallNode["unit"]): string {
    const isCounted = unit === "sample" || unit === "cycle";
    return isCounted ? counted(weight, unit) : formatAmount(weight, unit);
}

export function buildCallTree({ total, unit, name, functions, nodes }: CallTreeData): CallNode {
    const whole = unit === "nanosecond" ? "time" : unit === "count" ? name : `${unit}s`;
    const all = { name: `All ${whole}`, module: "" };
    const root: CallNode = { ...all, total, self: 0, unit, depth: 0, parent: null, children: [] };
    root.hasSources = functions.some(({ file }) => file);
    const path = [root];
    for (const [depth, functionIndex, total, self] of nodes) {
        const parent = path[depth - 1] ?? root;
        const frame = functions[functionIndex] ?? all;
        const node = { ...frame, total, self, unit, depth, parent, children: [] };
        parent.children.push(node);
        path[depth] = node;
    }
    return root;
}
