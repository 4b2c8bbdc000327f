/** The panels that are plain text: diagnostics and the program's output. */

import { get } from "../api";
import type { Cell, TableData } from "../api";
import { div, emptyState, make, span } from "../dom";
import { baseName, formatNumber, formatTime } from "../format";
import type { Panel } from "./panel";

const MICROSECOND = 1000;

/** Each row's cells by the titles of their columns. */
function records({ columns, rows }: TableData): Record<string, Cell>[] {
    return rows.map((row) =>
        Object.fromEntries(columns.map(({ title }, i) => [title, row[i] ?? null])),
    );
}

function page(data: TableData, report: string, content: HTMLElement[]): HTMLElement {
    const missing = data.rowCount - data.rows.length;
    const rest = `“weft stats --report ${report}” also prints the last ${formatNumber(missing)}.`;
    return div(
        "scrolling padded",
        ...content,
        make("p", { className: "muted" }, missing ? rest : ""),
    );
}

export const diagnosticsPanel: Panel = {
    id: "diagnostics",
    title: "Diagnostics",
    inputs: ({ state }) => state.range,
    async build({ state: { range } }) {
        const data = await get("report", { name: "diagnostics" });
        if (!data.rows.length)
            return emptyState("No diagnostics", "Nothing was reported missing or dropped.");
        const items = records(data).map(({ Time, Severity, Text }) => {
            const time = Number(Time);
            const badge = span("badge", String(Severity));
            badge.dataset.severity = String(Severity);
            // Dimmed and not hidden, since a warning from another time may still concern this one.
            const outside = range && (time < range.start || time > range.end);
            const when = span("number muted", formatTime(time, MICROSECOND));
            return div(
                outside ? "item outside" : "item",
                when,
                badge,
                span("", String(Text ?? "")),
            );
        });
        return page(data, "diagnostics", items);
    },
};

export const outputPanel: Panel = {
    id: "output",
    title: "Output",
    // Output has no times, so no range narrows it.
    inputs: () => null,
    async build() {
        const data = await get("report", { name: "process_streams" });
        if (!data.rows.length)
            return emptyState("No output was captured", "Record with “--capture-output true”.");
        const content: HTMLElement[] = [];
        for (const { PID, Stream, Line, Text } of records(data)) {
            const title = `${baseName(String(Stream))} of process ${String(PID)}`;
            if (Line === 1) content.push(make("h3", {}, title), make("pre"));
            content.at(-1)?.append(`${String(Text ?? "")}\n`);
        }
        return page(data, "process_streams", content);
    },
};
