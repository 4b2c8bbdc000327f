/** Everything that makes up a view. It lives in the URL's fragment, so a link restores it. */

import type { Interval } from "./api";

/** An event, by the key of its lane: a lane's id may change from one version of weft to the next. */
export interface Selection {
    lane: string;
    track: number;
    index: number;
}

export interface ViewState {
    /** Null shows the whole recording. */
    window: Interval | null;
    /** What the panels describe; null is the whole recording. */
    range: Interval | null;
    selection: Selection | null;
    /** Keys of the rows that are folded or unfolded against their default. */
    toggled: string[];
    pinned: string[];
    scroll: number;
    search: string;
    panel: string;
    report: string;
    rule: string;
    /** A source file's path, perhaps with ":LINE". */
    source: string;
    /** The key of the thread or process that the call trees are limited to. */
    scope: string;
    /** What the call trees weigh: "off-cpu", "wall", or else CPU samples. */
    stacks: string;
    /** Which frames they have: "plain" for no inlined calls, "interpreter" for Python's own too. */
    frames: string;
    /** The key of the thread that the answer is about, if it was asked of an event. */
    asker: string;
}

function integers(text: string | null, count: number): number[] | null {
    const numbers = (text ?? "").split("_").map((word) => (word ? Number(word) : NaN));
    return numbers.length === count && numbers.every(Number.isSafeInteger) ? numbers : null;
}

function parseInterval(text: string | null): Interval | null {
    const [start = 0, end = 0] = integers(text, 2) ?? [];
    return start < end ? { start, end } : null;
}

export function parseState(fragment: string): ViewState {
    const fields = new URLSearchParams(fragment.replace(/^#/, ""));
    const lane = fields.get("lane");
    const [track = -1, index = -1] = integers(fields.get("event"), 2) ?? [];
    return {
        window: parseInterval(fields.get("window")),
        range: parseInterval(fields.get("range")),
        selection: lane && track >= 0 && index >= 0 ? { lane, track, index } : null,
        toggled: fields.getAll("toggle"),
        pinned: fields.getAll("pin"),
        scroll: integers(fields.get("scroll"), 1)?.[0] ?? 0,
        search: fields.get("search") ?? "",
        panel: fields.get("panel") ?? "",
        report: fields.get("report") ?? "",
        rule: fields.get("rule") ?? "",
        source: fields.get("source") ?? "",
        scope: fields.get("scope") ?? "",
        stacks: fields.get("stacks") ?? "",
        frames: fields.get("frames") ?? "",
        asker: fields.get("asker") ?? "",
    };
}

export function formatState(state: ViewState): string {
    const join = (...numbers: number[]): string => numbers.map(Math.round).join("_");
    const { window, range, selection } = state;
    const fields = [
        ["window", window ? join(window.start, window.end) : ""],
        ["range", range ? join(range.start, range.end) : ""],
        ["lane", selection?.lane ?? ""],
        ["event", selection ? join(selection.track, selection.index) : ""],
        ...state.toggled.map((key) => ["toggle", key]),
        ...state.pinned.map((key) => ["pin", key]),
        ["scroll", state.scroll ? join(state.scroll) : ""],
        ...(
            [
                "search",
                "panel",
                "report",
                "rule",
                "source",
                "scope",
                "stacks",
                "frames",
                "asker",
            ] as const
        ).map((name) => [name, state[name]]),
    ];
    return new URLSearchParams(fields.filter(([, value]) => value)).toString();
}

export function toggledIn(keys: string[], key: string): string[] {
    return keys.includes(key) ? keys.filter((other) => other !== key) : [...keys, key];
}
