/** Turns the tree of groups and lanes into rows with a place on the page. */

import { groupTitle, pathTo } from "../model";
import type { GroupNode, LaneNode, Model } from "../model";

export const TRACK_HEIGHT = 18;
export const ROW_PADDING = 2;

const GROUP_HEIGHT = 24;
const GRAPH_HEIGHT = 38;
const COUNTER_HEIGHT = 28;
/** Beyond these, groups start out folded, so that the first screen is a list of them. */
const MANY_PROCESSES = 8;
const MANY_THREADS = 64;
const MANY_RANKS = 2;
/** As in src/analysis/timeline/event_list.h. */
const MAX_TRACKS = 4096;

export interface Row {
    key: string;
    title: string;
    detail: string;
    kind: GroupNode["kind"] | "lane";
    level: number;
    top: number;
    height: number;
    /** Null if there is nothing to fold. */
    folded: boolean | null;
    lane: LaneNode | null;
    /** How many of the lane's tracks lie one under another. */
    depth: number;
}

function foldedByDefault(group: GroupNode, model: Model): boolean {
    if (group.rankLane) return model.rankCount > MANY_RANKS;
    const siblings = group.enclosing?.children ?? model.roots;
    if (group.kind === "gpu" || siblings[0] === group) return false;
    return siblings.length > (group.kind === "thread" ? MANY_THREADS : MANY_PROCESSES);
}

/** These are tall, and would push the threads off the screen. */
export function startsFolded({ kind, label }: LaneNode): boolean {
    return kind === "stacks" || label === "File access";
}

function laneRow(lane: LaneNode, level: number, toggled: boolean): Row {
    const folded = toggled !== startsFolded(lane);
    const stacks = (lane.kind === "spans" || lane.kind === "stacks") && lane.tracks > 1;
    const depth = stacks && !folded ? lane.tracks : 1;
    const stacked = depth * TRACK_HEIGHT + 2 * ROW_PADDING;
    return {
        key: lane.key,
        title: lane.label,
        detail:
            lane.tracks === MAX_TRACKS
                ? `${String(MAX_TRACKS)} deep; the last row holds all that lies deeper`
                : "",
        kind: "lane",
        level,
        top: 0,
        height: lane.kind === "counter" ? COUNTER_HEIGHT : stacked,
        folded: stacks ? folded : null,
        lane,
        depth,
    };
}

function groupRow(group: GroupNode, level: number, folded: boolean): Row {
    const standIn = folded ? group.lanes.find(({ kind }) => kind === "spans") : undefined;
    const lane = (folded ? group.rankLane : null) ?? group.summary ?? standIn ?? null;
    return {
        key: group.key,
        title: group.name,
        detail: group.detail,
        kind: group.kind,
        level,
        top: 0,
        height: lane?.kind === "usage" ? GRAPH_HEIGHT : GROUP_HEIGHT,
        folded: group.lanes.length + group.children.length > 0 ? folded : null,
        lane,
        depth: 1,
    };
}

/** Rows one under another. */
export class RowList {
    readonly rows: Row[] = [];
    readonly byKey = new Map<string, Row>();
    height = 0;

    add(row: Row): void {
        row.top = this.height;
        this.height += row.height;
        this.rows.push(row);
        this.byKey.set(row.key, row);
    }

    between(top: number, bottom: number): Row[] {
        return this.rows.filter((row) => row.top < bottom && row.top + row.height > top);
    }
}

export function layOut(model: Model, toggled: string[]): RowList {
    const list = new RowList();
    const flipped = new Set(toggled);
    const addGroup = (group: GroupNode, level: number): void => {
        const folded = foldedByDefault(group, model) !== flipped.has(group.key);
        list.add(groupRow(group, level, folded));
        if (folded) return;
        for (const lane of group.lanes) list.add(laneRow(lane, level + 1, flipped.has(lane.key)));
        for (const child of group.children) addGroup(child, level + 1);
    };
    for (const root of model.roots) addGroup(root, 0);
    return list;
}

export function layOutPinned(model: Model, pinned: string[], toggled: string[]): RowList {
    const list = new RowList();
    for (const key of pinned) {
        const lane = model.lanes.get(key);
        const group = model.groups.get(key);
        if (lane?.owner) {
            list.add({
                ...laneRow(lane, 0, toggled.includes(key)),
                detail: groupTitle(lane.owner),
            });
        } else if (group) {
            list.add({ ...groupRow(group, 0, true), folded: null });
        }
    }
    return list;
}

/** `toggled`, changed so that every group down to `group` is open. */
export function unfolding(model: Model, toggled: string[], group: GroupNode | null): string[] {
    const path = pathTo(group);
    const kept = toggled.filter((key) => !path.some((node) => node.key === key));
    return [...kept, ...path.filter((node) => foldedByDefault(node, model)).map(({ key }) => key)];
}
