/** The critical path: a strip that names its steps, and a line through the rows that it runs in. */

import { get, Latest } from "../api";
import type { ArrowSet, Interval, PathLabel } from "../api";
import { beginFrame, drawLabelledBox } from "../canvas";
import type { Context, Scale } from "../canvas";
import { byId, hideTooltip, pointIn, showError, showTooltip } from "../dom";
import { counted, formatDuration, formatTime } from "../format";
import { groupTitle } from "../model";
import type { LaneNode } from "../model";
import { toggledIn } from "../state";
import type { Store } from "../store";
import { colors, paletteColor } from "../theme";
import type { HeightOf } from "./arrows";
import { gridFor } from "./loader";

/** In `toggled` while the path is shown. */
const SHOWN = "path";
const HALF_HEIGHT = 9;

interface Step extends Interval, PathLabel {
    /** How many shorter ones it stands for too. */
    others: number;
}

interface View {
    readonly scale: Scale;
    readonly redraw: () => void;
    /** Lights up a step and scrolls to its row, without zooming. */
    light(interval: Interval | null, lane?: LaneNode): void;
}

/** The hues are those of the threads' states and of the GPU. */
function colorOf({ kind }: PathLabel): number {
    if (kind === "Unattributed") return 0xcccccc;
    if (kind === "CPU") return paletteColor(0);
    if (kind === "No free CPU" || kind === "CPU quota") return paletteColor(2);
    if (kind.endsWith(" call")) return paletteColor(4);
    return paletteColor(kind.startsWith("GPU") ? 5 : 3);
}

function titleOf({ kind, name }: PathLabel): string {
    if (!name || kind === "No free CPU" || kind === "CPU quota") return kind;
    return kind === "CPU" ? name : `${kind}: ${name}`;
}

/** Joins neighbours for which `key` is the same, under the label of the longest. */
function joined(steps: Step[], key: (step: Step) => unknown): Step[] {
    const runs: Step[] = [];
    let longest = 0;
    for (const step of steps) {
        const last = runs.at(-1);
        const { kind, name, start, end } = step;
        if (last && key(last) === key(step)) {
            Object.assign(last, { end, others: last.others + step.others + 1 });
            if (end - start > longest) Object.assign(last, { kind, name });
            longest = Math.max(longest, end - start);
        } else {
            runs.push({ ...step });
            longest = end - start;
        }
    }
    return runs;
}

export class CriticalPath {
    chosen: Step | null = null;

    private steps: Step[] = [];
    private wakeUps: ArrowSet | null = null;
    private found: Promise<unknown> | null = null;
    private moves: Promise<unknown> = Promise.resolve();
    private movesLeft = 0;
    private wanted = "";
    private arrived = "";
    private readonly jobs = new Latest(showError);
    private readonly button = byId("switch-path", HTMLButtonElement);
    private readonly strip = byId("path-strip", HTMLElement);
    private readonly caption = byId("path-caption", HTMLElement);
    private readonly canvas = byId("path", HTMLCanvasElement);

    constructor(
        private readonly store: Store,
        private readonly view: View,
    ) {
        this.button.onclick = this.toggle;
        let { selection, range, panel } = store.state;
        store.listen(() => {
            const { state } = store;
            const movedOn =
                state.selection !== selection || state.range !== range || state.panel !== panel;
            ({ selection, range, panel } = state);
            if (movedOn) this.release();
        });
        this.canvas.onpointerleave = hideTooltip;
        this.canvas.onpointermove = (event) => {
            const step = this.stepAt(event);
            if (step) showTooltip(event, titleOf(step), ...this.factsOf(step));
            else hideTooltip();
        };
        this.canvas.onclick = (event) => {
            this.choose(this.stepAt(event) ?? null);
        };
        this.canvas.ondblclick = (event) => {
            const step = this.stepAt(event);
            if (step) store.fit(step);
        };
    }

    readonly toggle = (): void => {
        this.release();
        this.store.update({ toggled: toggledIn(this.store.state.toggled, SHOWN) });
    };

    get current(): boolean {
        return !this.shown || this.arrived === this.wanted;
    }

    get wakes(): ArrowSet[] {
        return this.shown && this.wakeUps?.total ? [this.wakeUps] : [];
    }

    private get shown(): boolean {
        return this.store.state.toggled.includes(SHOWN);
    }

    /** Lets go of the chosen step, and says whether there was one. */
    release(): boolean {
        const had = this.chosen !== null;
        if (had) this.choose(null);
        return had;
    }

    /** Chooses the next or the previous step, or all of a thread's or stream's turn. */
    move(direction: 1 | -1, by: "step" | "turn"): void {
        if (!this.shown) return;
        const advance = async (): Promise<void> => {
            await (this.found ??= get("findpath"));
            const { start, end } = this.view.scale.window;
            const edge = direction > 0 ? (this.chosen?.end ?? start) : (this.chosen?.start ?? end);
            const query = {
                time: Math.round(edge),
                direction: direction > 0 ? "next" : "previous",
                by: by === "turn" && this.chosen ? "other-turn" : by,
            };
            const { step } = await get("pathstep", query);
            if (step) this.show(step);
        };
        // Each move starts from where the one before it ended.
        this.canvas.ariaBusy = String(++this.movesLeft > 0);
        this.moves = this.moves
            .then(advance)
            .catch(showError)
            .finally(() => (this.canvas.ariaBusy = String(--this.movesLeft > 0)));
    }

    private show(step: Step): void {
        const { start, end } = this.view.scale.window;
        if (step.start >= end || step.end <= start) {
            const middle = (step.start + step.end) / 2;
            this.store.setWindow({
                start: middle - (end - start) / 2,
                end: middle + (end - start) / 2,
            });
        }
        this.choose(step);
        const { x, bottom } = this.canvas.getBoundingClientRect();
        const at = { x: x + Math.max(0, this.view.scale.x(step.start)), y: bottom };
        showTooltip(at, titleOf(step), ...this.factsOf(step));
    }

    /** Nothing is asked of the server until the path is first shown. */
    want(scale: Scale, groups: string[]): void {
        if (!this.shown || this.store.indexing) return;
        const query = { ...gridFor(scale), groups: groups.join() };
        const wanted = JSON.stringify(query);
        if (wanted === this.wanted) return;
        this.wanted = wanted;
        this.jobs.run(async () => {
            await (this.found ??= get("findpath"));
            const { labels, steps, wakes } = await get("path", query);
            this.steps = steps.flatMap(([start, end, position, count]) => {
                const label = labels[position];
                return label ? { ...label, start, end, others: count - 1 } : [];
            });
            this.wakeUps = wakes;
            this.arrived = wanted;
            this.view.redraw();
        });
    }

    paint(context: Context, scale: Scale, heightOf: HeightOf): void {
        this.button.ariaPressed = String(this.shown);
        this.strip.hidden = !this.shown;
        if (!this.shown) return;
        const caption = this.chosen
            ? [titleOf(this.chosen), ...this.factsOf(this.chosen)].join(", ")
            : this.arrived
              ? "Critical path"
              : "Finding the critical path…";
        if (this.caption.textContent !== caption)
            Object.assign(this.caption, { textContent: caption, title: caption });
        this.paintStrip(scale);
        this.paintLine(context, scale, heightOf);
    }

    private paintStrip(scale: Scale): void {
        const context = beginFrame(this.canvas);
        const height = this.canvas.clientHeight - 4;
        for (const step of joined(this.steps, (each) => `${String(each.lane)} ${titleOf(each)}`)) {
            const x = Math.max(0, Math.round(scale.clippedX(step.start)));
            const width = Math.round(scale.clippedX(step.end)) - x;
            const box = { x, y: 2, width: width > 8 ? width - 1 : width, height };
            if (width > 0) drawLabelledBox(context, box, colorOf(step), titleOf(step));
        }
    }

    /** A frame around each stretch, which leaves what is in it to be seen, and a line between. */
    private paintLine(context: Context, scale: Scale, heightOf: HeightOf): void {
        const runs = joined(this.steps, ({ lane }) => heightOf(lane));
        const isCrowded = runs.length > scale.width / 8;
        context.fillStyle = colors().path;
        let lastY: number | null = null;
        for (const run of runs) {
            const y = heightOf(run.lane);
            const x = Math.round(scale.clippedX(run.start));
            const width = Math.max(1, Math.round(scale.clippedX(run.end)) - x);
            if (y !== null) {
                context.globalAlpha = 1;
                for (const edge of [-HALF_HEIGHT - 2, HALF_HEIGHT])
                    context.fillRect(x, Math.round(y + edge), width, 2);
                context.globalAlpha = 0.15;
                context.fillRect(x, y - HALF_HEIGHT, width, 2 * HALF_HEIGHT);
            }
            if (y !== null && lastY !== null) {
                context.globalAlpha = isCrowded ? 0.15 : 1;
                const top = Math.round(Math.min(y, lastY) - HALF_HEIGHT - 2);
                context.fillRect(x - 1, top, 2, Math.abs(y - lastY) + 2 * HALF_HEIGHT + 4);
            }
            lastY = y;
        }
        context.globalAlpha = 1;
    }

    private stepAt(event: MouseEvent): Step | undefined {
        const time = this.view.scale.time(pointIn(this.canvas, event).x);
        return this.steps.find(({ start, end }) => start <= time && time < end);
    }

    private factsOf({ lane, start, end, others }: Step): string[] {
        const owner = this.store.model.lanesById.get(lane)?.owner;
        return [
            ...(owner ? [groupTitle(owner)] : []),
            `${formatDuration(end - start)} at ${formatTime(start)}`,
            ...(others ? [`with ${counted(others, "shorter step")}`] : []),
        ];
    }

    private choose(step: Step | null): void {
        this.chosen = step;
        hideTooltip();
        this.view.light(step, this.store.model.lanesById.get(step?.lane ?? -1));
    }
}
