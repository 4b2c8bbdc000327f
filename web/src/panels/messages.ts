/** The panels that are plain text: diagnostics and the program's output. */

import { get } from "../api";
import type { Cell, OutputStream, TableData } from "../api";
import { div, emptyState, make, span } from "../dom";
import { baseName, counted, formatNumber, formatTime } from "../format";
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

/** As a terminal would leave it: without its control sequences, and with the last of a redrawn line. */
function plainText(output: string): string {
    /* eslint-disable no-control-regex -- they are what is to go */
    return output
        .replace(/\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g, "")
        .split("\n")
        .map((line) => line.split("\r").filter(Boolean).at(-1) ?? "")
        .join("\n")
        .replace(/[\x00-\x08\x0b-\x1f\x7f]/g, "");
    /* eslint-enable no-control-regex */
}

function streamView({ pid, name, start, linesLeftOut, end }: OutputStream): HTMLElement {
    const gap = `${counted(linesLeftOut, "line")} left out; “weft stats -r process_streams” prints all.`;
    const rest = end
        ? [make("p", { className: "muted" }, gap), make("pre", {}, plainText(end))]
        : [];
    const text = div("scrolling padded", make("pre", {}, plainText(start)), ...rest);
    text.tabIndex = 0;
    // An error comes last. Scrolling has to wait until the text is in the page.
    const placed = new ResizeObserver(() => {
        placed.disconnect();
        text.scrollTop = text.scrollHeight;
    });
    placed.observe(text);
    return div("stack", make("h3", {}, `${baseName(name)} of process ${String(pid)}`), text);
}

export const outputPanel: Panel = {
    id: "output",
    title: "Output",
    // Output has no times, so no range narrows it.
    inputs: () => null,
    async build() {
        const streams = await get("output");
        return streams.length
            ? div("streams", ...streams.map(streamView))
            : emptyState("No output was captured", "Record with “--capture-output true”.");
    },
};
