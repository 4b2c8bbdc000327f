/** How a call tree looks as a flame graph and as a table. */

import { make, span } from "../dom";
import { baseName, formatShare } from "../format";
import type { Store } from "../store";
import { lightened, paletteColor } from "../theme";
import { formatAmount, formatWeight, lacksChildren } from "./call_tree";
import type { CallNode, CallTree } from "./call_tree";
import { FlameGraph } from "./flame_graph";
import { sourceLink } from "./source";
import { headerCell, numberCell, shareCell } from "./table";
import { TreeTable } from "./tree_table";

const NO_MODULE_COLOR = 0xcccccc;
/** Unfolding a row goes on down its heaviest branch while that holds this part of it. */
const DOMINANT = 0.5;

function hash(text: string): number {
    let sum = 0;
    for (const letter of text.slice(0, 80)) sum = (sum * 31 + letter.charCodeAt(0)) % 1000003;
    return sum;
}

/** One colour a module, and a few shades of it to tell neighbours apart. Inlined calls are pale. */
function colorOf({ module, name, inlined }: CallNode): number {
    const base = module ? paletteColor(hash(baseName(module))) : NO_MODULE_COLOR;
    return lightened(base, inlined ? 0.6 : (hash(name) % 4) / 9);
}

export function flameView(store: Store, tree: CallTree): HTMLElement {
    const share = (weight: number): string =>
        `${formatShare(weight, tree.root.total)} (${formatWeight(weight, tree.unit)})`;
    const look = {
        color: colorOf,
        tooltip: (node: CallNode): [string, ...string[]] => [
            node.inlined ? `${node.name} (inlined)` : node.name,
            node.module,
            ...(node.file && node.file !== node.module ? [node.file] : []),
            `Total ${share(node.total)}`,
            `Self ${share(node.self)}`,
        ],
        missing: (node: CallNode) => (lacksChildren(node) ? node.total - node.self : 0),
        deepen: (node: CallNode) => tree.deepen(node),
    };
    return new FlameGraph(tree.root, look, store.state.search).element;
}

export function tableView(store: Store, tree: CallTree, topDown: boolean): HTMLElement {
    const { root, unit, hasSources } = tree;
    // Bottom-up, every sample of a row was taken in the function at the top of its branch.
    const numbers = topDown ? ["Total (%)", "Total", "Self"] : ["Self (%)", "Self"];
    const table = new TreeTable<CallNode>(root, {
        head: [
            ...numbers.map((title) => headerCell(title, true)),
            ...["Function", "Module"].map((title) => headerCell(title, false)),
            ...(hasSources ? [headerCell("Source", true)] : []),
        ],
        cells: (node, label) => [
            shareCell((100 * node.total) / root.total),
            numberCell(formatAmount(node.total, unit)),
            ...(topDown ? [numberCell(node.self ? formatAmount(node.self, unit) : "")] : []),
            make(
                "td",
                { className: "name", title: node.name },
                ...label,
                node.inlined ? span("muted", " inlined") : "",
            ),
            make("td", { className: "muted brief", title: node.module }, baseName(node.module)),
            ...(hasSources ? [make("td", { className: "number" }, sourceLink(store, node))] : []),
        ],
        fetcher: (node) => (lacksChildren(node) ? () => tree.deepen(node) : null),
        follows: (child, first) => child.total > DOMINANT * first.total,
    });
    if (topDown && root.children[0]) table.unfold(root.children[0]);
    return table.element;
}
