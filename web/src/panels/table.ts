/** A table that sorts by any column and filters by text. */

import type { Cell, ColumnKind, TableData } from "../api";
import { button, div, make, moveByKeys, span, tableRow } from "../dom";
import { counted, folded, formatDuration, formatNumber, formatTime, formatValue } from "../format";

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

interface Arrangement {
    /** The position of the column that it is sorted by, or -1. */
    column: number;
    descending: boolean;
    filter: string;
}

/** By the name of the table, so that they last when its rows are fetched for another range. */
const arrangements = new Map<string, Arrangement>();

/** Names come first, where a narrow window shows them. Of several texts, the longest is the name. */
function columnOrder({ columns, rows }: TableData): number[] {
    const length = (column: number): number =>
        columns[column]?.kind === "text"
            ? rows
                  .slice(0, PAGE_ROWS)
                  .reduce((sum, row) => sum + String(row[column] ?? "").length, 1)
            : 0;
    const all = [...columns.keys()];
    const named = all.find((column) =>
        /^(Name|Range|Function)$/.test(columns[column]?.title ?? ""),
    );
    const name =
        named ?? all.reduce((best, column) => (length(column) > length(best) ? column : best), 0);
    return [name, ...all.filter((column) => column !== name)];
}

export class DataTable {
    readonly element: HTMLElement;
    private readonly body = make("tbody");
    private readonly filter = make("input", {
        id: "filter",
        type: "search",
        placeholder: "Filter rows",
    });
    private readonly count = span("muted");
    private readonly more = button("link more", "Show more", () => {
        this.limit += PAGE_ROWS;
        this.fill();
    });
    private readonly headers: HTMLTableCellElement[];
    /** Positions in `data.rows`, as sorted. */
    private readonly order: number[];
    private readonly shown: number[];
    private readonly arrangement: Arrangement;
    private limit = PAGE_ROWS;
    private chosen = -1;

    constructor(
        name: string,
        private readonly data: TableData,
        private readonly onChoose?: (row: number) => void,
        ...tools: HTMLElement[]
    ) {
        this.arrangement = arrangements.get(name) ?? { column: -1, descending: false, filter: "" };
        arrangements.set(name, this.arrangement);
        this.order = [...data.rows.keys()];
        this.shown = columnOrder(data);
        this.headers = data.columns.map(({ title, kind }, column) => {
            const sorter = button("", kind === "percent" ? `${title} (%)` : title, () => {
                const { column: current, descending } = this.arrangement;
                const isNumber = kind !== "text";
                Object.assign(this.arrangement, {
                    column,
                    descending: column === current ? !descending : isNumber,
                });
                this.sort();
            });
            return headerCell(sorter, kind !== "text");
        });
        this.filter.value = this.arrangement.filter;
        this.filter.oninput = () => {
            this.arrangement.filter = this.filter.value;
            this.fill();
        };
        const titles = this.shown.flatMap((column) => this.headers[column] ?? []);
        const head = make("thead", {}, make("tr", {}, ...titles));
        this.element = div(
            "stack",
            div("toolbar", this.filter, ...tools, this.count, span("muted", data.note ?? "")),
            div("scrolling", make("table", { className: "data" }, head, this.body), this.more),
        );
        moveByKeys(this.body);
        this.sort();
    }

    /** Chooses the row that is shown first, if there is one. */
    chooseFirst(): void {
        this.body.querySelector("tr")?.click();
    }

    private sort(): void {
        const { rows } = this.data;
        const { column, descending } = this.arrangement;
        this.headers.forEach((header, i) => {
            header.ariaSort = i === column ? (descending ? "descending" : "ascending") : null;
        });
        const sign = descending ? -1 : 1;
        this.order.sort((a, b) => sign * compare(rows[a]?.[column], rows[b]?.[column]));
        this.fill();
    }

    private fill(): void {
        const { rows, rowCount } = this.data;
        const wanted = folded(this.filter.value);
        const matches = (cell: Cell): boolean =>
            typeof cell === "string" && folded(cell).includes(wanted);
        const kept = this.order.filter((row) => !wanted || rows[row]?.some(matches));
        this.body.replaceChildren(
            ...kept.slice(0, this.limit).map((row, i) => this.row(row, i === 0)),
        );
        this.more.hidden = kept.length <= this.limit;
        const all = counted(rowCount, "row");
        const sent =
            rowCount > rows.length ? `the first ${formatNumber(rows.length)} of ${all}` : all;
        this.count.textContent = wanted
            ? `${formatNumber(kept.length)} of ${sent}`
            : `Showing ${sent}`;
    }

    private row(row: number, isFirst: boolean): HTMLElement {
        const cells = this.shown.map((column) => {
            const kind = this.data.columns[column]?.kind ?? "text";
            const value = this.data.rows[row]?.[column] ?? "";
            if (typeof value === "string")
                return make("td", { className: "text", title: value }, value);
            if (kind === "percent") return shareCell(value);
            return numberCell(FORMATS[kind](value), FORMATS.count(value));
        });
        const element = tableRow(isFirst, ...cells);
        element.classList.toggle("chosen", row === this.chosen);
        if (this.onChoose) {
            element.style.cursor = "pointer";
            element.onclick = () => {
                this.body.querySelector(".chosen")?.classList.remove("chosen");
                element.classList.add("chosen");
                this.chosen = row;
                this.onChoose?.(row);
            };
        }
        return element;
    }
}
