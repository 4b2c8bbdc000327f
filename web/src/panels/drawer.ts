/** The tabs under the timeline. Only the open one asks the server for anything. */

import { Latest, messageOf } from "../api";
import { button, byId, emptyState, followDrag, hideTooltip, pixels, showError } from "../dom";
import { clamp, formatDuration, formatTime } from "../format";
import type { Store } from "../store";
import type { Timeline } from "../timeline/timeline";
import { bottomUpPanel, flameGraphPanel, topDownPanel } from "./calls";
import { detailsPanel } from "./details";
import { diffPanel, flameDiffPanel } from "./diff";
import { findingsPanel } from "./findings";
import { diagnosticsPanel, outputPanel } from "./messages";
import type { Panel } from "./panel";
import { processesPanel } from "./processes";
import { functionsPanel, reportsPanel } from "./reports";
import { sourcePanel } from "./source";
import { whyPanel } from "./why";

const PANELS: Panel[] = [
    diffPanel,
    flameDiffPanel,
    whyPanel,
    detailsPanel,
    flameGraphPanel,
    topDownPanel,
    bottomUpPanel,
    functionsPanel,
    sourcePanel,
    reportsPanel,
    findingsPanel,
    processesPanel,
    diagnosticsPanel,
    outputPanel,
];

const DIFF_PANELS = [diffPanel, flameDiffPanel];
/** The others need times or stacks. */
const FLAT_PANELS = [functionsPanel, sourcePanel, diagnosticsPanel];
const TIMELESS_PANELS = [flameGraphPanel, topDownPanel, bottomUpPanel, ...FLAT_PANELS];

export class Drawer {
    private readonly drawer = byId("drawer", HTMLElement);
    private readonly body = byId("panel", HTMLElement);
    private readonly tabs = new Map<Panel, HTMLElement>();
    /** Each has its own, so that an event's details do not wait for a long analysis. */
    private readonly jobs = new Map(PANELS.map((panel) => [panel, new Latest(showError)]));
    private shown: Panel | null = null;
    private builtFor = "";

    constructor(
        private readonly store: Store,
        private readonly timeline: Timeline,
    ) {
        for (const panel of PANELS) {
            const tab = button("", panel.title, () => {
                if (this.drawer.dataset.size === "closed") this.resize();
                store.update({ panel: panel.id });
            });
            tab.role = "tab";
            tab.hidden = true;
            this.tabs.set(panel, tab);
        }
        byId("tabs", HTMLElement).append(...this.tabs.values());
        byId("tabs", HTMLElement).onkeydown = (event) => {
            const stride = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
            const tabs = [...this.tabs.values()].filter(({ hidden }) => !hidden);
            if (!stride) return;
            const next = tabs.at(
                (tabs.findIndex((tab) => tab === event.target) + stride) % tabs.length,
            );
            next?.focus();
            next?.click();
            event.preventDefault();
        };
        byId("clear-range", HTMLElement).onclick = () => {
            store.selectRange(null);
        };
        store.listen(() => {
            this.showRange();
            this.showPanel();
        });

        byId("resize-drawer", HTMLElement).onclick = this.resize;
        const splitter = byId("splitter", HTMLElement);
        splitter.onpointerdown = (press) => {
            followDrag(splitter, press, ({ y }) => {
                this.drawer.dataset.size = "";
                this.drawer.style.height = pixels(clamp(innerHeight - y, 36, innerHeight - 180));
            });
        };
    }

    /** Goes from its usual height to most of the window, to its tabs alone, and back. */
    readonly resize = (): void => {
        const { dataset } = this.drawer;
        dataset.size = !dataset.size ? "tall" : dataset.size === "tall" ? "closed" : "";
    };

    private showRange(): void {
        const { range } = this.store.state;
        const length = range ? range.end - range.start : 0;
        byId("range", HTMLElement).textContent = range
            ? `${formatDuration(length)} from ${formatTime(range.start, Math.max(1, length / 1000))}`
            : "Drag across the lanes to choose a range";
        byId("clear-range", HTMLElement).hidden = !range;
    }

    private get offered(): Panel[] {
        const { isFlat, isTimeless, hasDiff, roots } = this.store.model;
        const others = PANELS.filter((panel) => !DIFF_PANELS.includes(panel));
        const own = isTimeless
            ? TIMELESS_PANELS
            : isFlat && roots.length === 0
              ? FLAT_PANELS
              : others;
        return hasDiff ? [...DIFF_PANELS, ...own] : own;
    }

    /** The default depends on what the report holds, and so waits for the index. */
    private openPanel(): Panel | undefined {
        const { state, model, indexing } = this.store;
        const chosen = this.offered.find(({ id }) => id === state.panel);
        if (chosen) return chosen;
        if (indexing) return undefined;
        if (model.hasDiff) return diffPanel;
        // A simulator's log has no waits.
        if (model.isTimeless || model.sampled[0]?.unit === "cycle") return flameGraphPanel;
        return model.isFlat ? functionsPanel : whyPanel;
    }

    private failure(error: unknown): HTMLElement {
        const notice = emptyState("This could not be read", messageOf(error));
        const retry = button("link", "Try again", () => {
            this.builtFor = "";
            this.showPanel();
        });
        notice.append(retry);
        return notice;
    }

    private showPanel(): void {
        for (const [each, tab] of this.tabs) tab.hidden = !this.offered.includes(each);
        const panel = this.openPanel();
        if (!panel) return;
        const inputs = JSON.stringify([panel.id, panel.inputs(this.store)]);
        if (inputs === this.builtFor) return;
        this.builtFor = inputs;
        for (const [other, tab] of this.tabs) tab.ariaSelected = String(other === panel);
        this.body.ariaBusy = "true";
        this.shown = panel;
        this.jobs.get(panel)?.run(async (superseded) => {
            if (this.shown !== panel) return;
            const content = await panel
                .build(this.store, this.timeline)
                .catch((error: unknown) => this.failure(error));
            if (superseded() || this.shown !== panel) return;
            hideTooltip();
            const focused = this.body.querySelector(":focus")?.id;
            this.body.replaceChildren(content);
            if (focused) document.getElementById(focused)?.focus();
            this.body.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
            this.body.ariaBusy = "false";
        });
    }
}
