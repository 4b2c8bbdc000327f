/** A panel is one tab of the drawer. A new one is an object of this type and a line in drawer.ts. */

import type { Query } from "../api";
import { button, div, make } from "../dom";
import type { Store } from "../store";
import type { Timeline } from "../timeline/timeline";

export interface Panel {
    id: string;
    title: string;
    /** The panel is built again whenever this changes. */
    inputs(store: Store): unknown;
    build(store: Store, timeline: Timeline): Promise<HTMLElement>;
}

export function rangeQuery({ state }: Store): Query {
    return { from: state.range?.start, to: state.range?.end };
}

/** Completes a sentence such as "No samples". */
export function inScope({ state }: Store): string {
    return state.range ? "in the selected range" : "in this report";
}

/** A list to choose from on the left, and the choice's content beside it. */
export function withSidebar<T extends { title: string }>(
    items: T[],
    chosen: T,
    choose: (item: T) => void,
    ...content: HTMLElement[]
): HTMLElement {
    const buttons = items.map((item) => {
        const element = button("", item.title, () => {
            choose(item);
        });
        return Object.assign(element, { title: item.title, ariaCurrent: String(item === chosen) });
    });
    return div("sidebar", make("nav", {}, ...buttons), ...content);
}
