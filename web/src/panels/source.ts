/** Source files with the samples of each line, for the selected range. */

import { get } from "../api";
import type { Frame, SourceData, SourceLine, SourceListing } from "../api";
import { button, div, emptyState, make, span } from "../dom";
import type { Child } from "../dom";
import { baseName, formatShare } from "../format";
import type { Store } from "../store";
import { formatWeight } from "./call_tree";
import { inScope, withSidebar } from "./panel";
import type { Panel } from "./panel";
import { stacksQuery, weightChooser } from "./stack_choices";
import { headerCell, numberCell, shareCell } from "./table";

/** Leads to the frame's line in this panel. */
export function sourceLink(store: Store, { file, line }: Frame): Child {
    if (!file) return "";
    const place = line ? `:${String(line)}` : "";
    const link = button("link", baseName(file) + place, () => {
        store.update({ panel: "source", source: file + place });
    });
    link.title = file;
    return link;
}

function parsePlace(place: string): { file: string; line: number } {
    const [, file = place, line = "0"] = /^(.*):(\d+)$/s.exec(place) ?? [];
    return { file, line: Number(line) };
}

function lineRow(data: SourceData, [number, self, total, text, name]: SourceLine): HTMLElement {
    const share = (samples: number): HTMLElement =>
        samples
            ? Object.assign(shareCell((100 * samples) / data.total), {
                  title: `${formatWeight(samples, data.unit)} in ${name ?? ""}`,
              })
            : numberCell("");
    const standIn = number ? `in ${name ?? ""}` : "code that the compiler ascribes to no line";
    return make(
        "tr",
        { className: total ? "sampled" : "" },
        share(self),
        share(total),
        make("td", { className: "number muted" }, number ? String(number) : ""),
        make("td", { className: "code" }, text ?? span("muted", standIn)),
    );
}

function listingView(
    store: Store,
    data: SourceData,
    listing: SourceListing,
    wanted: number,
): HTMLElement {
    const rows = new Map(listing.lines.map((line) => [line, lineRow(data, line)]));
    const body = make("tbody");
    let previous = Infinity;
    for (const [[number], row] of rows) {
        row.classList.toggle("after-gap", number > previous + 1);
        previous = number;
        body.append(row);
    }

    const hottest = listing.lines
        .filter(([, , total]) => total)
        .sort((a, b) => b[1] - a[1] || b[2] - a[2]);
    let current: SourceLine | undefined;
    const show = (line: SourceLine | undefined): void => {
        if (current) rows.get(current)?.classList.remove("chosen");
        current = line;
        const row = line && rows.get(line);
        row?.classList.add("chosen");
        row?.scrollIntoView({ block: "center" });
    };
    const next = button("link", "Next hottest line", () => {
        show(hottest[(hottest.findIndex((line) => line === current) + 1) % hottest.length]);
    });

    const head = make(
        "tr",
        {},
        ...["Self (%)", "Total (%)", "Line"].map((title) => headerCell(title, true)),
        headerCell(listing.path, false),
    );
    const table = div("scrolling source", make("table", {}, make("thead", {}, head), body));
    // Scrolling has to wait until the table is in the page.
    const placed = new ResizeObserver(() => {
        placed.disconnect();
        show(listing.lines.find(([number]) => wanted && number === wanted) ?? hottest[0]);
    });
    placed.observe(table);
    const notes = [data.event, listing.note].flatMap((note) => (note ? [span("muted", note)] : []));
    return div(
        "stack",
        div("toolbar", ...(store.model.isFlat ? [] : [weightChooser(store)]), next, ...notes),
        table,
    );
}

export const sourcePanel: Panel = {
    id: "source",
    title: "Source",
    inputs: ({ state }) => [state.range, state.source, state.stacks, state.scope],
    async build(store) {
        const { file, line } = parsePlace(store.state.source);
        const data = await get("source", { ...stacksQuery(store), file, line: line || undefined });
        const names = data.files.map(({ path }) => baseName(path));
        const files = data.files.map(({ path, self }) => {
            const isShared = names.indexOf(baseName(path)) !== names.lastIndexOf(baseName(path));
            const name = isShared ? path.split("/").slice(-2).join("/") : baseName(path);
            return { path, title: `${formatShare(self, data.total)} · ${name}` };
        });
        const chosen = files.find(({ path }) => path === data.listing?.path);
        if (!data.listing || !chosen) {
            const nothing = emptyState(
                `No samples with source lines ${inScope(store)}`,
                data.advice ?? "",
            );
            return store.state.stacks
                ? div("stack", div("toolbar", weightChooser(store)), nothing)
                : nothing;
        }
        const choose = ({ path }: typeof chosen): void => {
            store.update({ source: path });
        };
        const view = listingView(store, data, data.listing, chosen.path === file ? line : 0);
        return withSidebar(files, chosen, choose, view);
    },
};
