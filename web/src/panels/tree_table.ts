/** A call tree as a table whose rows unfold. Only unfolded rows have elements. */

import { button, div, make, pixels, span } from "../dom";
import { baseName } from "../format";
import type { Store } from "../store";
import { formatAmount } from "./call_tree";
import type { CallNode } from "./call_tree";
import { sourceLink } from "./source";
import { headerCell, numberCell, shareCell } from "./table";

const INDENT = 10;
/** Unfolding a row goes on down its heaviest branch while that holds this part of it. */
const DOMINANT = 0.5;

export class TreeTable {
    private readonly body = make("tbody");
    private readonly rows = new Map<CallNode, HTMLTableRowElement>();
    readonly element: HTMLElement;

    constructor(
        private readonly store: Store,
        private readonly root: CallNode,
        private readonly topDown: boolean,
    ) {
        // Bottom-up, every sample of a row was taken in the function at the top of its branch.
        const numbers = topDown ? ["Total (%)", "Total", "Self"] : ["Self (%)", "Self"];
        const head = make(
            "tr",
            {},
            ...numbers.map((title) => headerCell(title, true)),
            ...(root.hasSources ? [headerCell("Source", true)] : []),
            ...["Function", "Module"].map((title) => headerCell(title, false)),
        );
        this.element = div("scrolling", make("table", {}, make("thead", {}, head), this.body));
        this.body.append(...root.children.map((node) => this.row(node)));
        if (topDown && root.children[0]) this.unfold(root.children[0]);
    }

    private row(node: CallNode): HTMLTableRowElement {
        const label = button("label", node.name, () => {
            if (label.ariaExpanded === "true") this.fold(node);
            else this.unfold(node);
        });
        label.style.marginLeft = pixels((node.depth - 1) * INDENT);
        if (node.children.length) label.ariaExpanded = "false";
        const source = make("td", { className: "number" }, sourceLink(this.store, node));
        const format = (weight: number): string => formatAmount(weight, node.unit);
        const row = make(
            "tr",
            {},
            shareCell((100 * node.total) / this.root.total),
            numberCell(format(node.total)),
            ...(this.topDown ? [numberCell(node.self ? format(node.self) : "")] : []),
            ...(this.root.hasSources ? [source] : []),
            make("td", { title: node.name }, label, node.inlined ? span("muted", " inlined") : ""),
            make("td", { className: "muted", title: node.module }, baseName(node.module)),
        );
        this.rows.set(node, row);
        return row;
    }

    private mark(node: CallNode, expanded: boolean): void {
        const label = this.rows.get(node)?.querySelector("[aria-expanded]");
        if (label) label.ariaExpanded = String(expanded);
    }

    private unfold(first: CallNode): void {
        for (let node: CallNode | undefined = first; node; ) {
            this.mark(node, true);
            this.rows.get(node)?.after(...node.children.map((child) => this.row(child)));
            const heaviest: CallNode | undefined = node.children[0];
            node = heaviest && heaviest.total > DOMINANT * first.total ? heaviest : undefined;
        }
    }

    private fold(node: CallNode): void {
        this.mark(node, false);
        for (const child of node.children) {
            if (!this.rows.has(child)) continue;
            this.fold(child);
            this.rows.get(child)?.remove();
            this.rows.delete(child);
        }
    }
}
