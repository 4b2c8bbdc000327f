/** The report's outline as a tree, with look-ups. */

import type { Group, Interval, Lane, Outline, Place } from "./api";
import type { Selection } from "./state";

export interface GroupNode extends Group {
    enclosing: GroupNode | null;
    children: GroupNode[];
    /** Drawn in the group's own row. */
    summary: LaneNode | null;
    lanes: LaneNode[];
    /** Of a process that is an MPI rank, the calls of the thread that made most. */
    rankLane?: LaneNode;
}

export interface LaneNode extends Lane {
    key: string;
    owner: GroupNode | null;
}

export class Model {
    readonly bounds: Interval;
    /** It has a flat profile, and no samples of the usual kind. */
    readonly isFlat: boolean;
    readonly isTimeless: boolean;
    readonly hasPython: boolean;
    readonly hasDiff: boolean;
    readonly sampleTypes: Map<string, string>;
    readonly roots: GroupNode[] = [];
    readonly overview: LaneNode[] = [];
    /** The lanes behind the call trees: of CPU samples, or of calls that are counted in cycles. */
    readonly sampled: LaneNode[] = [];
    rankCount = 0;
    hasStates = false;
    readonly groups = new Map<string, GroupNode>();
    readonly lanes = new Map<string, LaneNode>();
    readonly lanesById = new Map<number, LaneNode>();

    constructor(outline: Omit<Outline, "title" | "command" | "lacks">) {
        this.bounds = { start: outline.start, end: Math.max(outline.end, outline.start + 1000) };
        const nodes: GroupNode[] = [];
        for (const group of outline.groups) {
            const enclosing = nodes[group.parent ?? -1] ?? null;
            const node = { ...group, enclosing, children: [], summary: null, lanes: [] };
            (enclosing?.children ?? this.roots).push(node);
            nodes.push(node);
            this.groups.set(node.key, node);
        }
        for (const lane of outline.lanes) {
            const owner = nodes[lane.group ?? -1] ?? null;
            const node = { ...lane, owner, key: `${owner?.key ?? ""}/${lane.label}` };
            if (owner && (lane.kind === "states" || lane.kind === "usage")) owner.summary = node;
            else (owner?.lanes ?? this.overview).push(node);
            if (lane.kind === "samples" || lane.unit === "cycle") this.sampled.push(node);
            this.hasStates ||= lane.kind === "states";
            const process = lane.label === "MPI" ? owner?.enclosing : null;
            if (process && !process.rankLane) this.rankCount++;
            if (process && lane.events > (process.rankLane?.events ?? 0)) process.rankLane = node;
            this.lanes.set(node.key, node);
            this.lanesById.set(node.id, node);
        }
        this.hasPython = outline.hasPython;
        this.hasDiff = outline.hasDiff;
        this.isTimeless = outline.isTimeless;
        this.sampleTypes = new Map(outline.sampleTypes);
        this.isFlat = outline.isFlat && this.sampled.length === 0;
    }

    placeOf(selection: Selection | null): Place | null {
        const lane = selection && this.lanes.get(selection.lane);
        return lane ? { ...selection, lane: lane.id } : null;
    }

    selectionOf({ lane, track, index }: Place): Selection | null {
        const key = this.lanesById.get(lane)?.key;
        return key === undefined ? null : { lane: key, track, index };
    }
}

export function groupTitle(group: Group): string {
    return `${group.name} ${group.detail}`.trim();
}

/** From the outermost group to `group` itself. */
export function pathTo(group: GroupNode | null): GroupNode[] {
    return group ? [...pathTo(group.enclosing), group] : [];
}
