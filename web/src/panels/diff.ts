/** What changed from the older run that `weft view OLD NEW` was given. */

import { get } from "../api";
import type { DiffData } from "../api";
import { div, emptyState, make } from "../dom";
import { lightened } from "../theme";
import { FlameGraph } from "./flame_graph";
import type { Panel } from "./panel";
import { DataTable } from "./table";

const SLOWER = 0xf0594d;
const FASTER = 0x4d99f0;
const UNCHANGED = 0xe3e3e3;
const LEAST_HEAT = 0.05;

interface ChangeNode {
    name: string;
    depth: number;
    total: number;
    heat: number;
    facts: string[];
    parent: ChangeNode | null;
    children: ChangeNode[];
}

function buildTree(flame: DiffData["flame"]): ChangeNode | undefined {
    const path: ChangeNode[] = [];
    for (const [depth, name, module, total, heat, self, whole] of flame) {
        const parent = path[depth - 1] ?? null;
        const facts = [module, `Total ${whole}`, `Self ${self}`];
        const node = { name, depth, total, heat, facts, parent, children: [] };
        parent?.children.push(node);
        path[depth] = node;
    }
    return path[0];
}

function colorOf({ heat }: ChangeNode): number {
    if (Math.abs(heat) < LEAST_HEAT) return UNCHANGED;
    return lightened(heat > 0 ? SLOWER : FASTER, 0.8 * (1 - Math.abs(heat)));
}

export const diffPanel: Panel = {
    id: "diff",
    title: "Diff",
    inputs: () => null,
    async build() {
        const { sentences, table } = await get("diff");
        const outcome = make("p", { className: "advice" }, sentences.join(" "));
        return div("stack", outcome, new DataTable("diff", table).element);
    },
};

export const flameDiffPanel: Panel = {
    id: "flame-diff",
    title: "Flame diff",
    inputs: ({ state }) => state.search,
    async build({ state }) {
        const { flame, note } = await get("diff");
        const root = buildTree(flame);
        if (!root) return emptyState("No flame graph", note ?? "");
        const tooltip = ({ name, facts }: ChangeNode): [string, ...string[]] => [name, ...facts];
        const legend =
            "Red frames took more themselves, and blue ones less. Widths are the larger of old and new.";
        const graph = new FlameGraph(root, { color: colorOf, tooltip }, state.search);
        return div("stack", div("toolbar muted", legend), graph.element);
    },
};
