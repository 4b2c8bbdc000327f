/** The server's routes and what they return. Times are nanoseconds. */

export interface Interval {
    start: number;
    end: number;
}

export interface Group {
    key: string;
    /** The position of the enclosing group, which comes earlier. */
    parent: number | null;
    kind: "host" | "process" | "gpu" | "thread";
    name: string;
    detail: string;
}

export interface Lane {
    id: number;
    /** Null for the lanes of the overview. */
    group: number | null;
    label: string;
    kind: "spans" | "stacks" | "holders" | "instants" | "samples" | "states" | "counter" | "usage";
    tracks: number;
    events: number;
    unit: string;
    /** The extremes of a counter or of usage. */
    low: number;
    high: number;
}

export interface Outline extends Interval {
    title: string;
    command: string;
    /** It holds an imported flat profile, which has neither times nor stacks. */
    isFlat: boolean;
    /** It is an import with stacks and no times, such as a pprof profile. */
    isTimeless: boolean;
    hasPython: boolean;
    /** The viewer was given an older run to compare with. */
    hasDiff: boolean;
    /** An import's events or sample types. The key is for `stacks`, and empty for the usual one. */
    sampleTypes: [key: string, name: string][];
    /** What to know before trusting the figures, such as that the run is partial. */
    lacks: string[];
    groups: Group[];
    lanes: Lane[];
}

export interface Status {
    indexing: boolean;
    eventsRead: number;
    laneCount: number;
    problems: string[];
}

/** An event's address in the index. */
export interface Place {
    lane: number;
    track: number;
    index: number;
}

export interface TimelineEvent extends Place, Interval {
    name: string;
    value?: number;
}

export interface Frame {
    name: string;
    module: string;
    file?: string;
    line?: number;
    inlined?: true;
}

export interface Details {
    table: string;
    columns: { name: string; value: string | null; label: string | null; meaning: string }[];
    backtrace: Frame[];
}

export interface Link {
    from: TimelineEvent;
    to: TimelineEvent;
    /** For an arrow between threads, and not a launch: when and what happened at each end. */
    times?: [start: number, end: number];
    leads?: string;
    follows?: string;
}

export interface ArrowSet {
    name: string;
    /** Of which `arrows` is an even sample. */
    total: number;
    arrows: [fromLane: number, start: number, toLane: number, end: number, value: number][];
}

export interface PathLabel {
    /** That of its thread or stream, or -1. */
    lane: number;
    kind: string;
    name: string;
}

export interface PathData {
    labels: PathLabel[];
    /** Those that begin in one cell come as one, with the label of the longest. */
    steps: [start: number, end: number, labelIndex: number, count: number][];
    wakes: ArrowSet;
}

export interface SearchResult {
    total: number;
    rank: number;
    found: TimelineEvent | null;
}

export interface CallTreeData {
    total: number;
    unit: "sample" | "cycle" | "nanosecond" | "byte" | "count";
    /** What is counted, where the unit does not say. */
    name: string;
    functions: Frame[];
    /** Depth first, heaviest first. With its depth and stack, a node's children can be asked for. */
    nodes: [depth: number, functionIndex: number, total: number, self: number, stack: number][];
}

/** Line 0 is code without a line. The text is null where the file cannot be shown. */
export type SourceLine = [
    number: number,
    self: number,
    total: number,
    text: string | null,
    functionName: string | null,
];

export interface SourceListing {
    path: string;
    note: string | null;
    lines: SourceLine[];
}

export interface SourceData {
    total: number;
    unit: CallTreeData["unit"];
    /** Of a flat profile, which has no stacks. */
    event: string | null;
    advice: string | null;
    files: { path: string; self: number; total: number }[];
    listing: SourceListing | null;
}

export type Cell = string | number | null;

export type ColumnKind =
    | "text"
    | "id"
    | "count"
    | "duration"
    | "time"
    | "percent"
    | "bytes"
    | "rate";

export interface TableData {
    columns: { title: string; kind: ColumnKind }[];
    rows: Cell[][];
    /** May exceed the rows that were sent. */
    rowCount: number;
    note: string | null;
}

export interface ReportInfo {
    name: string;
    title: string;
    hasHistogram: boolean;
}

export interface Histogram {
    kind: ColumnKind;
    /** One more than `counts`. */
    edges: number[];
    counts: number[];
}

export interface RuleResult {
    name: string;
    title: string;
    problem: string;
    advice: string;
    cost: number;
    /** Otherwise the cost is time. */
    costsBytes: boolean;
    table: TableData;
    /** For each row of the table: when, and the key of the group. */
    places: (Interval & { group: string })[];
}

export interface WhyLine {
    /** Its figures; null for a heading. */
    lead: string | null;
    text: string;
    /** The longest stretch that it speaks of, and the key of that one's thread. */
    example?: Interval & { group: string };
}

export interface WaitData {
    kind?: string;
    /** A file or an address. */
    target?: string | null;
    /** The key of the thread that ended it, that one's program, and what it was doing. */
    cause?: string;
    program?: string;
    meanwhile?: string | null;
    isInferred?: boolean;
}

export interface ProcessInfo extends Interval {
    key: string;
    parent: string | null;
    pid: number;
    label: string;
    command: string | null;
    peakRss: number;
}

export interface OutputStream {
    pid: number;
    name: string;
    start: string;
    linesLeftOut: number;
    end: string;
}

export interface DiffData {
    sentences: string[];
    table: TableData;
    /** Depth first. `heat` runs from -1, for the most time saved, to 1. */
    flame: [
        depth: number,
        name: string,
        module: string,
        width: number,
        heat: number,
        self: string,
        total: string,
    ][];
    /** Why there is no flame graph. */
    note: string | null;
}

interface Routes {
    why: WhyLine[];
    wait: WaitData;
    slowest: TimelineEvent | null;
    processes: ProcessInfo[];
    output: OutputStream[];
    diff: DiffData;
    status: Status;
    outline: Outline;
    event: TimelineEvent;
    details: Details;
    links: Link[];
    arrows: ArrowSet[];
    findpath: { steps: number };
    path: PathData;
    pathstep: { step: (Interval & PathLabel & { others: number }) | null };
    search: SearchResult;
    calltree: CallTreeData;
    source: SourceData;
    reports: ReportInfo[];
    report: TableData;
    histogram: Histogram;
    findings: RuleResult[];
}

/** Members that are undefined or empty are left out. */
export type Query = Record<string, string | number | undefined>;

async function request(route: string, query: Query): Promise<Response> {
    const parameters = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(query)) {
        if (value !== undefined && value !== "") parameters.set(name, String(value));
    }
    const response = await fetch(`api/${route}?${parameters.toString()}`).catch(() => {
        throw new Error("The viewer does not answer. Is “weft view” still running?");
    });
    if (response.status === 403) {
        throw new Error(
            "“weft view” was started again, and has a new address. Open the one that it printed; to keep your place, add the part of this one from # on.",
        );
    }
    if (!response.ok) throw new Error(await response.text());
    return response;
}

/**
 * The server runs these one at a time. Sent at once, they would use up the browser's six
 * connections, and zooms would wait for them.
 */
const ANALYSES = new Set<keyof Routes>([
    "processes",
    "why",
    "wait",
    "findpath",
    "calltree",
    "reports",
    "report",
    "histogram",
    "source",
    "findings",
]);
let lastAnalysis: Promise<unknown> = Promise.resolve();

export async function get<R extends keyof Routes>(route: R, query: Query = {}): Promise<Routes[R]> {
    const ask = async (): Promise<Routes[R]> =>
        (await request(route, query)).json() as Promise<Routes[R]>;
    if (!ANALYSES.has(route)) return ask();
    const answer = lastAnalysis.then(ask, ask);
    lastAnalysis = answer;
    return answer;
}

export async function getTracks(query: Query): Promise<ArrayBuffer> {
    return (await request("tracks", query)).arrayBuffer();
}

export function placeQuery({ lane, track, index }: Place): Query {
    return { lane, track, index };
}

export function messageOf(error: unknown): string {
    return error instanceof Error ? error.message : String(error);
}

/**
 * Runs one job at a time, and of those that arrive meanwhile only the last, so that fast input
 * never builds a queue at the server. A job can ask whether it has been superseded.
 */
export class Latest {
    private waiting: ((superseded: () => boolean) => Promise<void>) | null = null;
    private running = false;

    constructor(private readonly onError: (error: unknown) => void) {}

    run(job: (superseded: () => boolean) => Promise<void>): void {
        this.waiting = job;
        if (!this.running) void this.drain();
    }

    private async drain(): Promise<void> {
        this.running = true;
        for (let job = this.waiting; job; job = this.waiting) {
            this.waiting = null;
            await job(() => this.waiting !== null).catch(this.onError);
        }
        this.running = false;
    }
}
