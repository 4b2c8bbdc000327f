/** What the rules of `weft analyze` find in the selected range. A row leads to its place. */

import { get } from "../api";
import { div, emptyState, make, span } from "../dom";
import { formatDuration, formatValue } from "../format";
import { inScope, rangeQuery, withSidebar } from "./panel";
import type { Panel } from "./panel";
import { DataTable } from "./table";

export const findingsPanel: Panel = {
    id: "findings",
    title: "Findings",
    inputs: ({ state }) => [state.range, state.rule],
    async build(store, timeline) {
        const rules = (await get("findings", rangeQuery(store)))
            .sort((a, b) => Number(a.costsBytes) - Number(b.costsBytes) || b.cost - a.cost)
            .map((rule) => {
                const { cost, costsBytes } = rule;
                const amount = costsBytes ? formatValue(cost, "B") : formatDuration(cost, 3);
                return { ...rule, title: `${amount} · ${rule.title}` };
            });
        const chosen = rules.find(({ name }) => name === store.state.rule) ?? rules[0];
        if (!chosen) return emptyState(`No findings ${inScope(store)}`);

        const table = new DataTable(chosen.name, chosen.table, (row) => {
            const place = chosen.places[row];
            if (place) timeline.pointOut(place, place.group);
        });
        const [headline = "", ...notes] = chosen.problem.split(/(?<=\.) /);
        const advice = make(
            "p",
            { className: "advice" },
            make("strong", {}, headline),
            span("muted", ` ${notes.join(" ")} `),
            chosen.advice,
        );
        const choose = ({ name }: typeof chosen): void => {
            store.update({ rule: name });
        };
        return withSidebar(rules, chosen, choose, div("stack", advice, table.element));
    },
};
