/** Weighted stacks as a tree, whose lighter branches are fetched when they are opened. */

import { get } from "../api";
import type { CallTreeData, Frame, Query } from "../api";
import { counted, formatDuration, formatNumber, formatValue } from "../format";

export type Unit = CallTreeData["unit"];

export interface CallNode extends Frame {
    total: number;
    self: number;
    /** 0 for the root, which stands for all samples. */
    depth: number;
    stack: number;
    parent: CallNode | null;
    children: CallNode[];
}

/** Samples, cycles and counts are bare numbers. */
export function formatAmount(weight: number, unit: Unit): string {
    if (unit === "byte") return formatValue(weight, "B");
    return unit === "nanosecond" ? formatDuration(weight) : formatNumber(weight);
}

/** With its unit. */
export function formatWeight(weight: number, unit: Unit): string {
    const isCounted = unit === "sample" || unit === "cycle";
    return isCounted ? counted(weight, unit) : formatAmount(weight, unit);
}

function addNodes(top: CallNode, { functions, nodes }: CallTreeData): void {
    const path: CallNode[] = [];
    for (const [depth, functionIndex, total, self, stack] of nodes) {
        const parent = path[depth - 1] ?? top;
        const frame = functions[functionIndex] ?? top;
        const node = { ...frame, total, self, depth, stack, parent, children: [] };
        parent.children.push(node);
        path[depth] = node;
    }
}

export function lacksChildren({ self, total, children }: CallNode): boolean {
    return self < total && !children.length;
}

export class CallTree {
    readonly root: CallNode;
    readonly unit: Unit;
    readonly hasSources: boolean;

    private constructor(
        private readonly query: Query,
        data: CallTreeData,
    ) {
        const { total, unit, name, functions } = data;
        const whole = unit === "nanosecond" ? "time" : unit === "count" ? name : `${unit}s`;
        const all = { name: `All ${whole}`, module: "" };
        this.root = { ...all, total, self: 0, depth: 0, stack: 0, parent: null, children: [] };
        this.unit = unit;
        this.hasSources = functions.some(({ file }) => file);
        addNodes(this.root, data);
        this.root.self = this.root.children.reduce((rest, child) => rest - child.total, total);
    }

    static async fetch(query: Query): Promise<CallTree> {
        return new CallTree(query, await get("calltree", query));
    }

    /** Fetches what lies under `node` anew, in as much detail as if that were the whole. */
    async deepen(node: CallNode): Promise<void> {
        const data = await get("calltree", { ...this.query, stack: node.stack, depth: node.depth });
        node.children = [];
        addNodes(node, data);
    }
}
