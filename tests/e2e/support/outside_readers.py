"""Other people's programs, reading what `weft export` wrote."""

import base64
import codecs
import functools
import html
import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness import ROOT, run

NPM_FOLDER = ROOT / "tests" / "readers"


def chromium(address, *flags):
    """The page's DOM once its scripts have run."""
    return run(
        "chromium", "--headless", "--no-first-run", "--disable-quic", "--disable-sync",
        "--disable-background-networking", "--disable-component-update",
        "--enable-unsafe-swiftshader", "--virtual-time-budget=20000",
        f"--user-data-dir={Path('chromium-profile').resolve()}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []), *flags, "--dump-dom", address,
    ).stdout


def evaluate(expression, *scripts):
    """The value of a JavaScript expression, on a page that has loaded `scripts`."""
    Path("main.js").write_text(f"""
        try {{ out.textContent = JSON.stringify({expression}) }}
        catch (failure) {{ out.textContent = failure.stack }}""")
    tags = "".join(f'<script src="{script}"></script>' for script in (*scripts, "main.js"))
    Path("page.html").write_text(f'<meta charset="utf-8"><pre id="out"></pre>{tags}')
    dom = chromium(Path("page.html").resolve().as_uri())
    answer = html.unescape(re.search(r'<pre id="out">(.*?)</pre>', dom, re.S)[1])
    assert answer[:1] in "[{", answer
    return json.loads(answer)


def trace_viewer(*paths):
    """What the importer of chrome://tracing makes of each Chrome JSON file."""
    folder = Path(run("go", "env", "GOROOT").stdout.strip()) / "src/cmd/trace/static"
    page = (folder / "trace_viewer_full.html").read_text()
    Path("viewer.js").write_text(page[page.index("<script>") + 8:page.rindex("</script>")])
    texts = json.dumps([Path(path).read_text() for path in paths])
    return evaluate(
        texts + """.map(text => {
            const model = new tr.Model(), options = new tr.importer.ImportOptions();
            options.shiftWorldToZero = false;
            new tr.importer.Import(model, options).importTraces([text]);
            return {
                warnings: model.importWarnings.map(warning => warning.message),
                slices: model.getAllThreads().flatMap(thread => thread.sliceGroup.slices.map(
                    slice => [thread.name, slice.parentSlice?.title ?? null, slice.title,
                              slice.startStackFrame?.stackTrace.map(frame => frame.title)])),
                flows: model.flowEvents.map(flow => [flow.startSlice, flow.endSlice].map(
                    slice => [slice.title, slice.args.correlationId])),
                counters: model.getAllCounters().map(counter => [
                    counter.name, counter.series[0].samples.map(sample => sample.value)]),
            };
        })""",
        (folder / "webcomponents.min.js").as_uri(),
        "viewer.js",
    )


@functools.cache
def speedscope_page():
    run(ROOT / "scripts/install-npm-packages", NPM_FOLDER, timeout=900)
    return NPM_FOLDER / "node_modules/speedscope/dist/release/index.html"


def speedscope(path):
    """The total and self weight that speedscope shows for each name, as text."""
    content = base64.b64encode(Path(path).read_bytes()).decode()
    Path("load.js").write_text(f"speedscope.loadFileFromBase64('{Path(path).name}', '{content}')")
    dom = chromium(
        f"{speedscope_page().as_uri()}#view=sandwich&localProfilePath={Path('load.js').resolve()}"
    )
    rows = [re.findall(r"<td.*?</td>", row) for row in re.findall(r"<tr.*?</tr>", dom)]
    texts = [[html.unescape(re.sub(r"<.*?>", "", cell)) for cell in row] for row in rows if row]
    return {name: (total.split()[0], own.split()[0]) for total, own, name in texts}


def pprof(path, *flags):
    result = run("go", "tool", "pprof", *flags, path)
    assert result.stderr == ""
    return result.stdout


def pprof_top(path, *flags):
    """The flat and cumulative value of each function."""
    text = pprof(path, "-top", "-nodefraction=0", "-nodecount=0", *flags)
    rows = [line.split(maxsplit=5) for line in text.partition("cum%\n")[2].splitlines()]
    return {row[5]: (row[0], row[3]) for row in rows}


class Message(dict):
    """A list of values for each field."""

    def __missing__(self, name):
        return []


def protoc_packets(path):
    """A Perfetto trace as protoc decodes it."""
    with open(path, "rb") as trace:
        text = run("protoc", "-I", ROOT / "src/export/proto", "--decode=perfetto.Trace",
                   "perfetto.proto", stdin=trace).stdout
    path_down = [Message()]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            path_down.pop()
        elif line.endswith("{"):
            path_down.append(Message())
            path_down[-2].setdefault(line[:-2], []).append(path_down[-1])
        else:
            name, value = line.split(": ", 1)
            if value.startswith('"'):
                value = codecs.escape_decode(value[1:-1])[0]
                value = value if name.isdigit() else value.decode()
            elif not name.isdigit() and not value.startswith("TYPE_"):
                value = float(value) if name.startswith("double") else int(value)
            path_down[-1].setdefault(name, []).append(value)
    return path_down[0]["packet"]


@dataclass
class Slice:
    track: str
    name: str
    start: int
    end: int
    parent: str
    details: dict = field(default_factory=dict, compare=False)
    stack: list = field(default_factory=list, compare=False)


class PerfettoTrace:
    """Replays the packets by the format's rules, and fails on any that Perfetto would drop."""

    def __init__(self, path):
        self.tracks, self.interned = {}, defaultdict(dict)
        self.slices, self.flows, self.samples = [], [], []
        self.counters = defaultdict(list)
        self.open_slices, self.open_flows = defaultdict(list), {}
        packets = protoc_packets(path)
        assert packets[0]["sequence_flags"] == [1]
        times = [time for packet in packets for time in packet["timestamp"]]
        assert times == sorted(times)
        for packet in packets:
            assert packet["trusted_packet_sequence_id"] == [1]
            for kind in "interned_data", "track_descriptor", "track_event", "perf_sample":
                for message in packet[kind]:
                    getattr(self, kind)(message, *packet["timestamp"])
        assert not any(self.open_slices.values()) and not self.open_flows

    def interned_data(self, data):
        for dictionary, entries in data.items():
            for entry in entries:
                assert entry["iid"][0] and entry["iid"][0] not in self.interned[dictionary]
                self.interned[dictionary][entry["iid"][0]] = entry

    def text(self, dictionary, ids):
        return self.interned[dictionary][ids[0]]["str"][0]

    def stack(self, ids):
        chain = self.interned["callstacks"][ids[0]]["frame_ids"] if ids else []
        frames = [self.interned["frames"][frame] for frame in chain]
        assert all(frame["mapping_id"][0] in self.interned["mappings"] for frame in frames)
        return [self.text("function_names", frame["function_name_id"]) for frame in frames]

    def track_descriptor(self, track):
        assert all(parent in self.tracks for parent in track["parent_uuid"])
        names = track["name"] + [each["thread_name"][0] for each in track["thread"]]
        names += [each["process_name"][0] for each in track["process"]]
        self.tracks[track["uuid"][0]] = names[0]

    def perf_sample(self, sample, time):
        self.samples.append((time, sample["tid"][0], self.stack(sample["callstack_iid"])))

    def detail(self, annotation):
        numbers = annotation["int_value"] + annotation["double_value"]
        return self.text("debug_annotation_names", annotation["name_iid"]), (
            numbers[0] if numbers
            else self.text("debug_annotation_string_values", annotation["string_value_iid"])
        )

    def track_event(self, event, time):
        (kind,), (uuid,) = event["type"], event["track_uuid"]
        track, above = self.tracks[uuid], self.open_slices[uuid]
        if kind == "TYPE_COUNTER":
            self.counters[track].append((time, event["double_counter_value"][0]))
        elif kind == "TYPE_SLICE_END":
            above.pop().end = time
        else:
            self.text("event_categories", event["category_iids"])
            own = Slice(track, self.text("event_names", event["name_iid"]), time, time,
                        above[-1].name if above else None,
                        dict(map(self.detail, event["debug_annotations"])),
                        self.stack(event["callstack_iid"]))
            self.slices.append(own)
            if kind == "TYPE_SLICE_BEGIN":
                above.append(own)
            self.open_flows.update(dict.fromkeys(event["flow_ids"], own))
            self.flows += [(self.open_flows.pop(i), own) for i in event["terminating_flow_ids"]]
