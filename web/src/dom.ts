/** Building the page. Text only ever enters it as text nodes, never as markup. */

import { messageOf } from "./api";
import { clamp } from "./format";

const PAGE_STRIDE = 10;

export type Child = Node | string;

export function make<K extends keyof HTMLElementTagNameMap>(
    tag: K,
    properties: Partial<HTMLElementTagNameMap[K]> = {},
    ...children: Child[]
): HTMLElementTagNameMap[K] {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
}

export function div(className: string, ...children: Child[]): HTMLDivElement {
    return make("div", { className }, ...children);
}

export function span(className: string, ...children: Child[]): HTMLSpanElement {
    return make("span", { className }, ...children);
}

export function button(className: string, text: string, onclick: () => void): HTMLButtonElement {
    return make("button", { className, onclick }, text);
}

export function byId<T extends HTMLElement>(id: string, type: new () => T): T {
    const element = document.getElementById(id);
    if (!(element instanceof type)) throw new Error(`The page has no #${id}`);
    return element;
}

export function emptyState(title: string, hint = ""): HTMLElement {
    return div("empty", make("strong", {}, title), make("p", {}, hint));
}

/**
 * Lets the arrow keys move among `body`'s rows, and Enter choose one. Only the current row takes
 * the focus, so that Tab leads past the table.
 */
export function moveByKeys(body: HTMLElement): void {
    body.addEventListener("focusin", ({ target }) => {
        const row = target instanceof Element && target.closest("tr");
        for (const other of body.querySelectorAll<HTMLElement>("tr[tabindex='0']"))
            other.tabIndex = -1;
        if (row) row.tabIndex = 0;
    });
    body.addEventListener("keydown", (event) => {
        const row = event.target;
        if (!(row instanceof HTMLTableRowElement)) return;
        const places: Record<string, number | undefined> = {
            ArrowUp: row.sectionRowIndex - 1,
            ArrowDown: row.sectionRowIndex + 1,
            PageUp: row.sectionRowIndex - PAGE_STRIDE,
            PageDown: row.sectionRowIndex + PAGE_STRIDE,
            Home: 0,
            End: Infinity,
        };
        const place = places[event.key];
        if (event.key === "Enter") row.click();
        else if (place === undefined) return;
        else body.querySelectorAll("tr")[clamp(place, 0, body.children.length - 1)]?.focus();
        event.preventDefault();
    });
}

/** A row for moveByKeys. */
export function tableRow(isFirst: boolean, ...cells: Child[]): HTMLTableRowElement {
    return make("tr", { tabIndex: isFirst ? 0 : -1 }, ...cells);
}

export function showError(error: unknown): void {
    byId("banner-text", HTMLElement).textContent = messageOf(error);
    byId("banner", HTMLElement).hidden = false;
}

export interface Point {
    x: number;
    y: number;
}

export function pointIn(element: Element, event: MouseEvent): Point {
    const box = element.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/** Follows the pointer from a press on `element` until it is released. */
export function followDrag(
    element: HTMLElement,
    press: PointerEvent,
    onMove: (event: PointerEvent) => void,
    onEnd: (dragged: boolean) => void = () => undefined,
): void {
    const clickSlop = 3;
    const listening = new AbortController();
    const options = { signal: listening.signal };
    let dragged = false;
    const move = (event: PointerEvent): void => {
        dragged ||= Math.hypot(event.x - press.x, event.y - press.y) > clickSlop;
        if (dragged) onMove(event);
    };
    const end = (): void => {
        listening.abort();
        onEnd(dragged);
    };
    element.setPointerCapture(press.pointerId);
    element.addEventListener("pointermove", move, options);
    element.addEventListener("pointerup", end, options);
    element.addEventListener("pointercancel", end, options);
}

export function showTooltip(at: Point, title: string, ...lines: string[]): void {
    const tooltip = byId("tooltip", HTMLElement);
    const gap = 14;
    tooltip.replaceChildren(make("strong", {}, title), ...lines.map((line) => div("", line)));
    tooltip.hidden = false;
    const { offsetWidth, offsetHeight } = tooltip;
    const x = Math.min(at.x + gap, innerWidth - offsetWidth - gap);
    const y = at.y + gap + offsetHeight > innerHeight ? at.y - gap - offsetHeight : at.y + gap;
    tooltip.style.translate = `${String(x)}px ${String(y)}px`;
}

export function hideTooltip(): void {
    byId("tooltip", HTMLElement).hidden = true;
}

export function pixels(count: number): string {
    return `${String(count)}px`;
}
