/** The tabs under the timeline. Only the open one asks the server for anything. */

import { Latest, messageOf } from "../api";
import { button, byId, emptyState, followDrag, hideTooltip, pixels, showError } from "../dom";
import { clamp, formatDuration, formatTime } from "../format";
import type { Store } from "../store";
import type { Timeline } from "../timeline/timeline";
import { bottomUpPanel, flameGraphPanel, topDownPanel } from "./calls";
import { detailsPanel } from "./details";
import { findingsPanel } from "./findings";
import { diagnosticsPanel, outputPanel } from "./messages";
import type { Panel } from "./panel";
import { functionsPanel, reportsPanel } from "./reports";
import { sourcePanel } from "./source";

const PANELS: Panel[] = [
    detailsPanel,
    flameGraphPanel,
    topDownPanel,
    bottomUpPanel,
    functionsPanel,
    sourcePanel,
    reportsPanel,
    findingsPanel,
    diagnosticsPanel,
    outputPanel,
];

/** The others need times or stacks. */
const FLAT_PANELS = [functionsPanel, sourcePanel, diagnosticsPanel];
const TIMELESS_PANELS = [flameGraphPanel, topDownPanel, bottomUpPanel, ...FLAT_PANELS];

export class Drawer {
    private readonly body = byId("panel", HTMLElement);
    private readonly tabs = new Map<Panel, HTMLElement>();
    private readonly jobs = new Latest(showError);
    private builtFor = "";

    constructor(
        private readonly store: Store,
        private readonly timeline: Timeline,
    ) {
        for (const panel of PANELS) {
            const tab = button("", panel.title, () => {
                store.update({ panel: panel.id });
            });
            tab.role = "tab";
            this.tabs.set(panel, tab);
        }
        byId("tabs", HTMLElement).append(...this.tabs.values());
        byId("clear-range", HTMLElement).onclick = () => {
            store.selectRange(null);
        };
        store.listen(() => {
            this.showRange();
            this.showPanel();
        });

        const drawer = byId("drawer", HTMLElement);
        const splitter = byId("splitter", HTMLElement);
        splitter.onpointerdown = (press) => {
            followDrag(splitter, press, ({ y }) => {
                drawer.style.height = pixels(clamp(innerHeight - y, 36, innerHeight - 180));
            });
        };
    }

    private showRange(): void {
        const { range } = this.store.state;
        const length = range ? range.end - range.start : 0;
        byId("range", HTMLElement).textContent = range
            ? `${formatDuration(length)} from ${formatTime(range.start, Math.max(1, length / 1000))}`
            : "Whole recording. Drag across the lanes to narrow it.";
        byId("clear-range", HTMLElement).hidden = !range;
    }

    private get offered(): Panel[] {
        const { isFlat, isTimeless, roots } = this.store.model;
        if (isTimeless) return TIMELESS_PANELS;
        return isFlat && roots.length === 0 ? FLAT_PANELS : PANELS;
    }

    /** The default depends on what the report holds, and so waits for the index. */
    private openPanel(): Panel | undefined {
        const { state, model, indexing } = this.store;
        const chosen = this.offered.find(({ id }) => id === state.panel);
        if (chosen) return chosen;
        if (model.sampled.length || model.isTimeless) return flameGraphPanel;
        if (indexing) return undefined;
        return model.isFlat ? functionsPanel : reportsPanel;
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
        this.jobs.run(async (superseded) => {
            const content = await panel
                .build(this.store, this.timeline)
                .catch((error: unknown) => emptyState("This could not be read", messageOf(error)));
            if (superseded()) return;
            hideTooltip();
            const focused = this.body.querySelector(":focus")?.id;
            this.body.replaceChildren(content);
            if (focused) document.getElementById(focused)?.focus();
            this.body.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
            this.body.ariaBusy = "false";
        });
    }
}
