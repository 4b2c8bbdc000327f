/** Puts the page together, and follows the server until the report is indexed. */

import { get } from "./api";
import { byId, emptyState, make, showError } from "./dom";
import { counted, formatDuration } from "./format";
import { listenToKeys } from "./keyboard";
import { Model } from "./model";
import { Drawer } from "./panels/drawer";
import { askWhy, askWhyOfRange } from "./panels/why";
import { Search } from "./search";
import { Store } from "./store";
import { startTheme } from "./theme";
import { Overview } from "./timeline/overview";
import { Pointer } from "./timeline/pointer";
import { Timeline } from "./timeline/timeline";

const POLL_MS = 100;

function setText(id: string, text: string): void {
    Object.assign(byId(id, HTMLElement), { textContent: text, title: text });
}

/** The outline comes several times, and a banner that was closed stays closed. */
function showLacks(lacks: string[]): void {
    const list = byId("lacks-list", HTMLElement);
    if (!lacks.length || list.children.length) return;
    list.append(...lacks.map((text) => make("li", {}, text)));
    byId("lacks", HTMLElement).hidden = false;
}

async function loadOutline(store: Store): Promise<void> {
    const outline = await get("outline");
    const events = outline.lanes.reduce(
        (sum, lane) => sum + (lane.kind === "stacks" ? 0 : lane.events),
        0,
    );
    document.title = `${outline.title} – weft`;
    setText("title", outline.title);
    setText("command", outline.command);
    const facts = `${formatDuration(outline.end - outline.start)} · ${counted(events, "event")}`;
    setText("facts", outline.lanes.length ? facts : "");
    showLacks(outline.lacks);
    store.model = new Model(outline);
}

function whyNoLanes({ isFlat, isTimeless }: Model): HTMLElement {
    if (isTimeless) return emptyState("This profile has no times", "So it has no timeline.");
    return isFlat
        ? emptyState(
              "This is a flat profile",
              "It counts samples by address. With no times or stacks, it has no timeline or flame graph.",
          )
        : emptyState("This report has no timed events", "The Diagnostics panel may say why.");
}

async function followIndexing(store: Store): Promise<void> {
    const notice = byId("notice", HTMLElement);
    for (let laneCount = -1; ; ) {
        const status = await get("status");
        if (status.laneCount !== laneCount || !status.indexing) {
            await loadOutline(store);
            laneCount = status.laneCount;
            store.indexing = status.indexing;
            store.notify();
        }

        const progress = `${counted(status.eventsRead, "event")} read`;
        setText("progress", status.indexing ? `Indexing: ${progress}` : "");
        notice.hidden = store.model.roots.length > 0;
        notice.replaceChildren(
            status.indexing ? emptyState("Reading the report", progress) : whyNoLanes(store.model),
        );
        if (!status.indexing) {
            document.body.classList.toggle("timeless", !notice.hidden);
            if (status.problems.length) showError(status.problems.join("\n"));
            return;
        }
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
}

function start(): void {
    const store = new Store();
    const timeline = new Timeline(store);
    const search = new Search(store, timeline);
    new Overview(store);
    const drawer = new Drawer(store, timeline);
    const switchTheme = startTheme(() => {
        store.notify();
    });
    const showHelp = (): void => {
        byId("help", HTMLDialogElement).showModal();
    };
    const followPath = (direction: 1 | -1, by: "step" | "turn") => (): void => {
        timeline.path.move(direction, by);
    };

    byId("show-help", HTMLElement).onclick = showHelp;
    byId("switch-theme", HTMLElement).onclick = switchTheme;
    byId("close-banner", HTMLElement).onclick = () => {
        byId("banner", HTMLElement).hidden = true;
    };
    byId("close-lacks", HTMLElement).onclick = () => {
        byId("lacks", HTMLElement).hidden = true;
    };
    listenToKeys(store, new Pointer(store, timeline), {
        "?": showHelp,
        t: switchTheme,
        b: drawer.resize,
        y: () => {
            if (store.selected) askWhy(store, store.selected);
            else askWhyOfRange(store);
        },
        l: timeline.arrows.toggle,
        p: timeline.path.toggle,
        ".": followPath(1, "step"),
        ",": followPath(-1, "step"),
        ">": followPath(1, "turn"),
        "<": followPath(-1, "turn"),
        "/": () => {
            search.input.select();
        },
        n: () => {
            search.step("next");
        },
        N: () => {
            search.step("previous");
        },
        f: () => {
            store.fit(
                timeline.spotlight ?? store.selected ?? store.state.range ?? store.model.bounds,
            );
        },
        m: () => {
            const { start = 0, end = 0 } = timeline.spotlight ?? store.selected ?? {};
            timeline.path.release();
            timeline.light(null);
            if (end > start) store.selectRange({ start, end });
        },
        "0": () => {
            store.update({ window: null });
        },
        Escape: () => {
            if (timeline.path.release()) return;
            if (timeline.spotlight) timeline.light(null);
            else if (store.state.search) store.update({ search: "" });
            else if (store.state.selection) store.select(null);
            else store.selectRange(null);
        },
    });
    followIndexing(store).catch(showError);
}

start();
