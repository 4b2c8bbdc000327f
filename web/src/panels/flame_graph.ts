/** A flame graph with its root on top. A click zooms to a function, or back out to a caller. */

import { beginFrame, drawLabelledBox, oncePerFrame } from "../canvas";
import type { Box } from "../canvas";
import { div, hideTooltip, make, pixels, pointIn, showError, showTooltip } from "../dom";
import { clamp, folded } from "../format";
import { colors } from "../theme";
import type { TreeNode } from "./tree_table";

const LEVEL_HEIGHT = 18;
const NARROWEST = 0.5;
const REST_COLOR = 0xdddddd;

interface FlameNode<N> extends TreeNode<N> {
    total: number;
}

export interface FlameLook<N> {
    color(node: N): number;
    tooltip(node: N): [title: string, ...lines: string[]];
    /** How much of a node lies in children that have yet to be fetched. */
    missing?(node: N): number;
    /** Fetches more of what lies under a node that is zoomed to. */
    deepen?(node: N): Promise<void>;
}

export class FlameGraph<N extends FlameNode<N>> {
    private readonly canvas = make("canvas", { ariaLabel: "Flame graph", tabIndex: 0 });
    private readonly spacer = div("");
    /** The canvas stays in view and is redrawn, since a deep stack can outgrow any canvas. */
    readonly element = div("flame", this.canvas, this.spacer);
    private boxes: (Box & { node: N; isRest?: true })[] = [];
    private focus: N;
    /** Where the keys are. */
    private current: N | null = null;
    private readonly redraw = oncePerFrame(() => {
        this.draw();
    });

    constructor(
        private readonly root: N,
        private readonly look: FlameLook<N>,
        private readonly search: string,
    ) {
        this.focus = root;
        new ResizeObserver(this.redraw).observe(this.element);
        this.element.onscroll = this.redraw;
        this.canvas.onpointerleave = hideTooltip;
        this.canvas.onpointermove = (event) => {
            this.describe(event);
        };
        this.canvas.onclick = (event) => {
            this.current = null;
            this.zoomTo(this.nodeAt(event) ?? root);
        };
        this.canvas.onkeydown = (event) => {
            this.moveBy(event);
        };
        this.canvas.onblur = () => {
            this.current = null;
            hideTooltip();
            this.redraw();
        };
    }

    private zoomTo(node: N): void {
        this.focus = node;
        this.layOut();
        this.redraw();
        if (node === this.root || !this.boxes.some(({ isRest }) => isRest)) return;
        this.element.ariaBusy = "true";
        const done = (): null => (this.element.ariaBusy = null);
        this.look.deepen?.(node).then(this.redraw, showError).finally(done);
    }

    private moveBy(event: KeyboardEvent): void {
        const from = this.current ?? this.focus;
        // A key may come before the first frame is drawn.
        this.layOut();
        const shown = this.boxes.filter(({ isRest }) => !isRest);
        const level = shown.filter(({ node }) => node.depth === from.depth);
        const place = level.findIndex(({ node }) => node === from);
        const moves: Record<string, (Box & { node: N }) | undefined> = {
            ArrowUp: shown.find(({ node }) => node === from.parent),
            ArrowDown: shown.find(({ node }) => node.parent === from),
            ArrowLeft: level[place - 1],
            ArrowRight: level[place + 1],
        };
        const box = moves[event.key];
        if (event.key === "Enter") this.zoomTo(from);
        else if (!(event.key in moves)) return;
        event.preventDefault();
        if (!box) return;
        this.current = box.node;
        const y = clamp(box.y, 0, this.canvas.clientHeight - LEVEL_HEIGHT);
        this.element.scrollBy(0, box.y - y);
        const { left, top } = this.canvas.getBoundingClientRect();
        showTooltip(
            { x: left + box.x, y: top + y + LEVEL_HEIGHT / 2 },
            ...this.look.tooltip(box.node),
        );
        this.redraw();
    }

    private nodeAt(event: MouseEvent): N | undefined {
        const { x, y } = pointIn(this.canvas, event);
        const holds = (box: Box): boolean =>
            x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height;
        return this.boxes.find(holds)?.node;
    }

    private describe(event: MouseEvent): void {
        const node = this.nodeAt(event);
        if (node) showTooltip(event, ...this.look.tooltip(node));
        else hideTooltip();
    }

    private layOut(): void {
        const { clientWidth } = this.canvas;
        const { scrollTop } = this.element;
        const add = (node: N, x: number, width: number): void => {
            const y = node.depth * LEVEL_HEIGHT - scrollTop;
            this.boxes.push({ node, x, y, width, height: LEVEL_HEIGHT });
        };
        this.boxes = [];
        for (let node: N | null = this.focus; node; node = node.parent) {
            add(node, 0, clientWidth);
        }
        // The list grows as it is walked, which reaches every level without recursion.
        for (const box of this.boxes) {
            if (box.node.depth < this.focus.depth || box.isRest) continue;
            let { x } = box;
            const rest = (clientWidth * (this.look.missing?.(box.node) ?? 0)) / this.focus.total;
            if (rest)
                this.boxes.push({ ...box, y: box.y + LEVEL_HEIGHT, width: rest, isRest: true });
            for (const child of box.node.children) {
                const width = (clientWidth * child.total) / this.focus.total;
                if (width >= NARROWEST) add(child, x, width);
                x += width;
            }
        }
    }

    private draw(): void {
        this.layOut();
        const depth = this.boxes.reduce((most, { node }) => Math.max(most, node.depth), 0);
        const room = this.canvas.clientHeight;
        this.spacer.style.height = pixels(Math.max(0, (depth + 2) * LEVEL_HEIGHT - room));

        const context = beginFrame(this.canvas);
        const search = folded(this.search);
        const matches = (node: N): boolean => !search || folded(node.name).includes(search);
        const anyMatch = this.boxes.some(({ node }) => matches(node));
        for (const { node, y, height, isRest, ...exact } of this.boxes) {
            if (y < -height || y > room) continue;
            const dimmed = node.depth < this.focus.depth || (anyMatch && !matches(node));
            const x = Math.round(exact.x);
            const width = Math.max(1, Math.round(exact.x + exact.width) - x - 1);
            context.globalAlpha = dimmed ? 0.45 : 1;
            const color = isRest ? REST_COLOR : this.look.color(node);
            const name = isRest ? "… click for more" : node.name;
            drawLabelledBox(context, { x, y, width, height: height - 1 }, color, name);
            Object.assign(context, { lineWidth: 2, strokeStyle: colors().text });
            if (node === this.current && !isRest) context.strokeRect(x, y, width, height - 1);
        }
    }
}
