/** The search box: it dims what does not match, and steps through what does in order of time. */

import { get, Latest, placeQuery } from "./api";
import { byId, showError } from "./dom";
import { formatNumber } from "./format";
import type { Store } from "./store";
import type { Timeline } from "./timeline/timeline";

export class Search {
    readonly input = byId("search", HTMLInputElement);

    private readonly count = byId("search-count", HTMLElement);
    private readonly counting = new Latest(showError);
    private steps = Promise.resolve();
    private countedFor = "";

    constructor(
        private readonly store: Store,
        private readonly timeline: Timeline,
    ) {
        store.listen(() => {
            this.recount();
        });
        this.input.oninput = () => {
            store.update({ search: this.input.value });
        };
        this.input.onkeydown = ({ key, shiftKey }) => {
            if (key === "Enter") this.step(shiftKey ? "previous" : "next");
            if (key === "Escape") this.input.blur();
        };
        for (const direction of ["next", "previous"] as const) {
            byId(`search-${direction}`, HTMLElement).onclick = () => {
                this.step(direction);
            };
        }
    }

    /** Each step starts from where the one before it ended, so none may be skipped. */
    step(direction: "next" | "previous"): void {
        const { store } = this;
        const advance = async (): Promise<void> => {
            const { search, selection } = store.state;
            if (!search) return;
            const place = store.model.placeOf(selection);
            const from = place ? placeQuery(place) : { from: Math.floor(store.window.start) };
            const { found, rank, total } = await get("search", {
                match: search,
                direction,
                ...from,
            });
            if (!found || search !== store.state.search) return;
            this.counting.run(() => Promise.resolve());
            this.count.textContent = `${formatNumber(rank)} of ${formatNumber(total)}`;
            this.timeline.reveal(found);
        };
        this.steps = this.steps.then(advance).catch(showError);
    }

    private recount(): void {
        const { search } = this.store.state;
        const inputs = JSON.stringify([search, this.store.model.lanes.size]);
        if (inputs === this.countedFor) return;
        this.countedFor = inputs;
        if (this.input.value !== search) this.input.value = search;
        this.counting.run(async (superseded) => {
            const total = search ? (await get("search", { match: search })).total : null;
            if (superseded()) return;
            this.count.textContent = total === null ? "" : `${formatNumber(total)} found`;
        });
    }
}
