"""The trace that node writes of itself."""

import json
from collections import Counter

from harness import run, stats


def test_every_span_is_there(tmp_path):
    run("node", "--trace-event-categories", "node,v8,node.async_hooks", "-e",
        "setTimeout(() => Array.from({length: 1e6}, (_, i) => ({i})), 5)", cwd=tmp_path)
    trace = tmp_path / "node_trace.1.log"
    events = json.loads(trace.read_text())["traceEvents"]
    begun = Counter(":" + each["name"] for each in events if each["ph"] in "XBb")
    assert begun[":MinorGC"]
    assert {row["Range"]: int(row["Instances"]) for row in stats(trace, "nvtx_sum")} == begun
