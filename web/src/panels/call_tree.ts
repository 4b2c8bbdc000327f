/** The sampled stacks as a tree. */

import type { CallTreeData, Frame } from "../api";

export interface CallNode extends Frame {
    total: number;
    self: number;
    /** 0 for the root, which stands for all samples. */
    depth: number;
    parent: CallNode | null;
    children: CallNode[];
}

export function buildCallTree({ total, functions, nodes }: CallTreeData): CallNode {
    const all = { name: "All samples", module: "" };
    const root: CallNode = { ...all, total, self: 0, depth: 0, parent: null, children: [] };
    const path = [root];
    for (const [depth, functionIndex, total, self] of nodes) {
        const parent = path[depth - 1] ?? root;
        const frame = functions[functionIndex] ?? all;
        const node = { ...frame, total, self, depth, parent, children: [] };
        parent.children.push(node);
        path[depth] = node;
    }
    return root;
}
