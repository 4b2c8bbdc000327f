/** A table that sorts by any column and filters by text. */

import type { Cell, ColumnKind, TableData } from "../api";
import { button, div, make, span } from "../dom";
import { counted, formatDuration, formatNumber, formatTime, formatValue } from "../format";

const PAGE_ROWS = 200;

export const FORMATS: Record<ColumnKind, (value: number) => string> = {
    text: String,
    id: String,
    count: (value) => formatNumber(value, Number.isInteger(value) ? 0 : 1),
    duration: (value) => formatDuration(value),
    time: (value) => formatTime(value),
    percent: (value) => formatNumber(value, 1),
    bytes: (value) => formatValue(value, "B"),
    rate: (value) => formatValue(value, "B/s"),
};

export function headerCell(content: Node | string, numeric: boolean): HTMLTableCellElement {
    return make("th", { className: numeric ? "number" : "" }, content);
}

export function numberCell(text: string, title = ""): HTMLTableCellElement {
    return make("td", { className: "number", title }, text);
}

export function shareCell(percent: number): HTMLTableCellElement {
    const cell = make("td", { className: "number share" }, FORMATS.percent(percent));
    cell.style.setProperty("--share", `${String(percent)}%`);
    return cell;
}

function compare(a: Cell = null, b: Cell = null): number {
    if (typeof a === "string" || typeof b === "string") return String(a).localeCompare(String(b));
    return (a ?? -Number.MAX_VALUE) - (b ?? -Number.MAX_VALUE);
}

export class DataTable {
    readonly element: HTMLElement;
    private readonly body = make("tbody");
    private readonly filter = make("input", { type: "search", placeholder: "Filter rows" });
    private readonly count = span("muted");
    private readonly more = button("link more", "Show more", () => {
        this.limit += PAGE_ROWS;
        this.fill();
    });
    private readonly headers: HTMLTableCellElement[];
    /** Positions in `data.rows`, as sorted. */
    private readonly order: number[];
    private limit = PAGE_ROWS;
    private chosen = -1;

    constructor(
        private readonly data: TableData,
        private readonly onChoose?: (row: number) => void,
    ) {
        this.order = [...data.rows.keys()];
        this.headers = data.columns.map(({ title, kind }, column) => {
            const sorter = button("", kind === "percent" ? `${title} (%)` : title, () => {
                this.sortBy(column);
            });
            return headerCell(sorter, kind !== "text");
        });
        this.filter.oninput = () => {
            this.fill();
        };
        const head = make("thead", {}, make("tr", {}, ...this.headers));
        this.element = div(
            "stack",
            div("toolbar", this.filter, this.count, span("muted", data.note ?? "")),
            div("scrolling", make("table", {}, head, this.body), this.more),
        );
        this.fill();
    }

    choose(row: number): void {
        this.chosen = row;
        this.onChoose?.(row);
        this.fill();
    }

    private sortBy(column: number): void {
        const { columns, rows } = this.data;
        const current = this.headers[column]?.ariaSort;
        const descending = current ? current === "ascending" : columns[column]?.kind !== "text";
        this.headers.forEach((header, i) => {
            header.ariaSort = i === column ? (descending ? "descending" : "ascending") : null;
        });
        const sign = descending ? -1 : 1;
        this.order.sort((a, b) => sign * compare(rows[a]?.[column], rows[b]?.[column]));
        this.fill();
    }

    private fill(): void {
        const { rows, rowCount } = this.data;
        const wanted = this.filter.value.toLowerCase();
        const matches = (cell: Cell): boolean =>
            typeof cell === "string" && cell.toLowerCase().includes(wanted);
        const kept = this.order.filter((row) => !wanted || rows[row]?.some(matches));
        this.body.replaceChildren(...kept.slice(0, this.limit).map((row) => this.row(row)));
        this.more.hidden = kept.length <= this.limit;
        const all = counted(rowCount, "row");
        const sent =
            rowCount > rows.length ? `the first ${formatNumber(rows.length)} of ${all}` : all;
        this.count.textContent = wanted
            ? `${formatNumber(kept.length)} of ${sent}`
            : `Showing ${sent}`;
    }

    private row(row: number): HTMLElement {
        const cells = this.data.columns.map(({ kind }, column) => {
            const value = this.data.rows[row]?.[column] ?? "";
            if (typeof value === "string")
                return make("td", { className: "text", title: value }, value);
            if (kind === "percent") return shareCell(value);
            return numberCell(FORMATS[kind](value), FORMATS.count(value));
        });
        const element = make("tr", { className: row === this.chosen ? "chosen" : "" }, ...cells);
        if (this.onChoose) {
            element.style.cursor = "pointer";
            element.onclick = () => {
                this.choose(row);
            };
        }
        return element;
    }
}
