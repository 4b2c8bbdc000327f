/** A tree as a table whose rows unfold, by the mouse or the keys. Only unfolded rows have elements. */

import { button, div, make, moveByKeys, pixels, showError, span, tableRow } from "../dom";
import type { Child } from "../dom";
import { counted } from "../format";

const INDENT = 10;
/** Deeper rows are indented no further, and show their depth, so that their names stay in view. */
const MOST_INDENTS = 30;
const PAGE_ROWS = 500;

export interface TreeNode<N> {
    name: string;
    /** From 1. */
    depth: number;
    parent: N | null;
    children: N[];
}

export interface TreeLook<N> {
    head: HTMLElement[];
    /** `label` goes in the cell that has the node's name. */
    cells(node: N, label: Child[]): HTMLElement[];
    /** For a node whose children have yet to be fetched, what fetches them. */
    fetcher?(node: N): (() => Promise<void>) | null;
    /** Whether `child` unfolds too when `first`, which is above it, does. */
    follows(child: N, first: N): boolean;
    /** Without it, choosing a row unfolds or folds it. */
    choose?(node: N): void;
}

export class TreeTable<N extends TreeNode<N>> {
    private readonly body = make("tbody");
    private readonly rows = new Map<N, HTMLTableRowElement>();
    /** By parent, the row that stands for its children that are not yet listed. */
    private readonly rests = new Map<N, HTMLElement>();
    readonly element: HTMLElement;

    constructor(
        root: N,
        private readonly look: TreeLook<N>,
    ) {
        const head = make("thead", {}, make("tr", {}, ...look.head));
        this.element = div("scrolling", make("table", { className: "tree" }, head, this.body));
        this.body.append(...this.childRows(root, 0));
        moveByKeys(this.body);
    }

    unfold(first: N): void {
        const fetch = this.look.fetcher?.(first);
        if (fetch) {
            this.element.ariaBusy = "true";
            const show = (): void => {
                if (this.rows.has(first) && !this.isOpen(first)) this.unfold(first);
            };
            const done = (): null => (this.element.ariaBusy = null);
            fetch().then(show, showError).finally(done);
            return;
        }
        // The list grows as it is walked.
        const nodes = [first];
        for (const node of nodes) {
            this.mark(node, true);
            this.rows.get(node)?.after(...this.childRows(node, 0));
            const listed = node.children.filter((child) => this.rows.has(child));
            nodes.push(
                ...listed.filter((each) => each.children.length && this.look.follows(each, first)),
            );
        }
    }

    private childRows(parent: N, from: number): HTMLElement[] {
        const rows = parent.children.slice(from, from + PAGE_ROWS).map((node) => this.row(node));
        const left = parent.children.length - from - rows.length;
        if (!left) return rows;
        const text = span("link", `Show more of the ${counted(left, "other row")}`);
        const rest = tableRow(false, make("td", { colSpan: this.look.head.length }, text));
        rest.onclick = () => {
            const more = this.childRows(parent, from + PAGE_ROWS);
            rest.replaceWith(...more);
            more[0]?.focus();
        };
        this.rests.set(parent, rest);
        return [...rows, rest];
    }

    private row(node: N): HTMLTableRowElement {
        const label = button("label", node.name, () => undefined);
        label.tabIndex = -1;
        label.style.marginLeft = pixels(Math.min(node.depth - 1, MOST_INDENTS) * INDENT);
        if (node.children.length || this.look.fetcher?.(node)) label.ariaExpanded = "false";
        const depth =
            node.depth > MOST_INDENTS + 1 ? span("muted", ` at depth ${String(node.depth)}`) : "";
        const row = tableRow(!this.rows.size, ...this.look.cells(node, [label, depth]));
        row.onclick = ({ target }) => {
            if (target instanceof Element && target.matches(".link")) return;
            row.focus();
            if (this.look.choose && !(target === label && label.ariaExpanded))
                this.look.choose(node);
            else if (this.isOpen(node)) this.fold(node);
            else if (label.ariaExpanded) this.unfold(node);
        };
        row.onkeydown = (event) => {
            if (event.key === "ArrowRight") {
                if (label.ariaExpanded === "false") this.unfold(node);
                else if (node.children[0]) this.rows.get(node.children[0])?.focus();
            } else if (event.key === "ArrowLeft") {
                if (this.isOpen(node)) this.fold(node);
                else if (node.parent) this.rows.get(node.parent)?.focus();
            } else {
                return;
            }
            event.preventDefault();
        };
        this.rows.set(node, row);
        return row;
    }

    private isOpen(node: N): boolean {
        return Boolean(this.rows.get(node)?.querySelector("[aria-expanded=true]"));
    }

    private mark(node: N, expanded: boolean): void {
        const label = this.rows.get(node)?.querySelector("[aria-expanded]");
        if (label) label.ariaExpanded = String(expanded);
    }

    private fold(first: N): void {
        this.mark(first, false);
        const nodes = [first];
        for (const node of nodes) {
            this.rests.get(node)?.remove();
            for (const child of node.children.filter((each) => this.rows.has(each))) {
                this.rows.get(child)?.remove();
                this.rows.delete(child);
                nodes.push(child);
            }
        }
    }
}
