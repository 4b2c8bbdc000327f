/** The summaries of `weft stats`, for the selected range. */

import { get, Latest } from "../api";
import type { Histogram, ReportInfo } from "../api";
import { div, emptyState, make, showError, span } from "../dom";
import { counted } from "../format";
import type { Store } from "../store";
import type { Timeline } from "../timeline/timeline";
import { rangeQuery, withSidebar } from "./panel";
import type { Panel } from "./panel";
import { framesChooser } from "./stack_choices";
import { DataTable, FORMATS } from "./table";
import { slowestLink } from "./why";

function drawHistogram(title: string, { kind, edges, counts }: Histogram): HTMLElement[] {
    const edge = (index: number): string => FORMATS[kind](edges.at(index) ?? 0);
    const most = Math.max(...counts);
    const bars = counts.map((count, i) => {
        const bar = make("div", {
            title: `${edge(i)} to ${edge(i + 1)}: ${counted(count, "event")}`,
        });
        // A rare outlier is what one looks for here, so it must not vanish.
        bar.style.setProperty(
            "--share",
            count ? `max(2px, ${String((100 * count) / most)}%)` : "0%",
        );
        return bar;
    });
    const total = counts.reduce((sum, count) => sum + count, 0);
    return [
        make("h3", { title }, title),
        div("muted", `${counted(total, "event")}, on a log scale`),
        div("bars", ...bars),
        div("axis muted", span("", edge(0)), span("", edge(-1))),
    ];
}

function noRows(store: Store, note: string | null): HTMLElement {
    return emptyState(
        store.state.range ? "None in this range" : "No rows in this report",
        note ?? "",
    );
}

async function reportView(
    store: Store,
    timeline: Timeline,
    { name, hasHistogram }: ReportInfo,
): Promise<HTMLElement[]> {
    const query = { ...rangeQuery(store), name };
    const data = await get("report", query);
    if (!data.rows.length) return [noRows(store, data.note)];
    if (!hasHistogram) return [new DataTable(name, data).element];

    if (store.state.range) data.note ??= "Events that touch the range count whole.";
    const histogram = div("histogram");
    const jobs = new Latest(showError);
    const table = new DataTable(name, data, (row) => {
        const title = data.rows[row]?.filter((cell) => typeof cell === "string").join(" ") ?? "";
        histogram.ariaBusy = "true";
        jobs.run(async (superseded) => {
            const bins = await get("histogram", { ...query, row }).catch((error: unknown) => {
                histogram.replaceChildren();
                histogram.ariaBusy = "false";
                throw error;
            });
            const label = data.rows[row]?.filter((cell) => typeof cell === "string").at(-1) ?? "";
            const slowest = slowestLink(store, timeline, { ...rangeQuery(store), label });
            histogram.replaceChildren(
                ...drawHistogram(title, bins),
                bins.kind === "duration" ? slowest : "",
            );
            histogram.ariaBusy = String(superseded());
        });
    });
    table.chooseFirst();
    return [table.element, histogram];
}

function functionsReport({ model, state }: Store): string {
    if (model.isFlat) return "flat_sum";
    if (model.sampled[0]?.unit === "cycle") return "hexagon_func_sum";
    return state.frames === "plain" ? "cpu_func_sum" : "cpu_func_sum:inline";
}

export const functionsPanel: Panel = {
    id: "functions",
    title: "Functions",
    inputs: (store) => [store.state.range, functionsReport(store)],
    async build(store) {
        const name = functionsReport(store);
        const data = await get("report", { ...rangeQuery(store), name });
        if (!data.rows.length) return noRows(store, data.note);
        const tools = name.startsWith("cpu_") ? [framesChooser(store, false)] : [];
        return new DataTable("functions", data, undefined, ...tools).element;
    },
};

/** The same for every range, and slow to work out on a large report. */
let knownReports: ReportInfo[] | undefined;

export const reportsPanel: Panel = {
    id: "reports",
    title: "Summaries",
    inputs: ({ state }) => [state.range, state.report],
    async build(store, timeline) {
        const reports = (knownReports ??= (await get("reports")).map((report) => ({
            ...report,
            title: report.title.replace(" Summary", ""),
        })));
        const chosen = reports.find(({ name }) => name === store.state.report) ?? reports[0];
        if (!chosen) return emptyState("This report has nothing to summarize");
        const choose = ({ name }: ReportInfo): void => {
            store.update({ report: name });
        };
        const view = await reportView(store, timeline, chosen);
        return withSidebar(reports, chosen, choose, ...view);
    },
};
