/** The search box: it dims what does not match, and steps through what does in order of time. */

import { get, Latest, placeQuery } from "./api";
import { byId, showError } from "./dom";
import { folded, formatNumber } from "./format";
import type { GroupNode } from "./model";
import type { Store } from "./store";
import type { Timeline } from "./timeline/timeline";

export class Search {
    readonly input = byId("search", HTMLInputElement);

    private readonly count = byId("search-count", HTMLElement);
    private readonly counting = new Latest(showError);
    private steps = Promise.resolve();
    private countedFor = "";
    private groupRank = -1;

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
            if (key !== "Escape") return;
            store.update({ search: "" });
            this.input.blur();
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
            const { groups } = this;
            const stride = direction === "next" ? 1 : -1;
            const group = groups[this.groupRank + stride];
            const place = store.model.placeOf(selection);
            const from = place ? placeQuery(place) : { from: Math.floor(store.window.start) };
            const { found, rank, total } = await get("search", {
                match: search,
                direction,
                ...from,
            });
            if (search !== store.state.search) return;
            this.counting.run(() => Promise.resolve());
            // Threads and processes come before the events, and alone they go round.
            this.groupRank = group
                ? this.groupRank + stride
                : found
                  ? Infinity
                  : stride > 0
                    ? 0
                    : groups.length - 1;
            const named = groups[this.groupRank];
            const shown = named ? this.groupRank + 1 : groups.length + rank;
            if (named) this.timeline.showGroup(named);
            else if (found) this.timeline.reveal(found);
            else return;
            this.count.textContent = `${formatNumber(shown)} of ${formatNumber(groups.length + total)}`;
        };
        this.steps = this.steps.then(advance).catch(showError);
    }

    /** The threads, processes and GPUs with the text in their name, or as their whole id. */
    private get groups(): GroupNode[] {
        const text = folded(this.store.state.search);
        const matches = ({ name, detail }: GroupNode): boolean =>
            folded(name).includes(text) || folded(detail).split(" ").includes(text);
        return [...this.store.model.groups.values()].filter(matches);
    }

    private recount(): void {
        const { search } = this.store.state;
        const inputs = JSON.stringify([search, this.store.model.lanes.size]);
        if (inputs === this.countedFor) return;
        this.countedFor = inputs;
        this.groupRank = -1;
        if (this.input.value !== search) this.input.value = search;
        this.counting.run(async (superseded) => {
            const total = search ? (await get("search", { match: search })).total : null;
            if (superseded()) return;
            this.count.textContent =
                total === null ? "" : `${formatNumber(total + this.groups.length)} found`;
        });
    }
}
