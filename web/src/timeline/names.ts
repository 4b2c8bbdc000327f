/** The column of row names. Only the rows on screen have elements. */

import { button, div, pixels, span } from "../dom";
import { counted, formatValue } from "../format";
import { toggledIn } from "../state";
import type { Store } from "../store";
import type { Row } from "./layout";

const INDENT = 12;

export function nameElement(store: Store, row: Row, y: number): HTMLElement {
    const { key, folded, lane } = row;
    const label = button("label", "", () => {
        if (folded !== null) store.update({ toggled: toggledIn(store.state.toggled, key) });
    });
    label.append(span("title", row.title), span("detail", row.detail));
    label.style.paddingLeft = pixels(6 + row.level * INDENT);
    const size = row.kind === "lane" && lane ? counted(lane.events, "event") : "";
    label.title = `${row.title} ${row.detail}\n${size}`.trim();
    if (folded !== null) label.ariaExpanded = String(!folded);

    const pinned = store.state.pinned.includes(key);
    const pin = button("pin", "", () => {
        store.update({ pinned: toggledIn(store.state.pinned, key) });
    });
    pin.title = pinned ? "Unpin" : "Pin to the top";
    pin.ariaPressed = String(pinned);

    const element = div(`row ${row.kind}`, label, pin);
    if (lane?.kind === "usage" || lane?.kind === "counter") {
        const top = formatValue(lane.high, lane.kind === "usage" ? "" : lane.unit);
        const what = lane.kind === "usage" ? `${lane.label}, ` : "";
        element.append(span("graph-scale", `${what}${formatValue(lane.low, "")} to ${top}`));
    }
    element.dataset.key = key;
    element.style.top = pixels(y);
    element.style.height = pixels(row.height);
    return element;
}
