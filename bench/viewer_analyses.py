"""The viewer's server alone: its peak memory in each analysis that the page offers."""

import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from measure import WEFT

# The path comes first, because the server keeps it through all that follows.
BEFORE_REPORTS = {
    "the critical path": "findpath?",
    "why": "why?",
    "the findings": "findings?",
    "the wall-clock flame graph": "calltree?direction=top-down&stacks=wall&",
}


@dataclass
class Cost:
    work: str
    peak_mb: float
    seconds: float


def costs_of_analyses(report: Path, cache: str) -> list[Cost]:
    """The index, then each analysis in turn, all from one server."""
    command = ["env", f"XDG_CACHE_HOME={cache}", str(WEFT), "view", "--no-browser", str(report)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True) as server:
        assert server.stdout
        url, process = urlsplit(server.stdout.readline().strip()), Path(f"/proc/{server.pid}")
        opener = build_opener(ProxyHandler({}))
        costs = []

        def get(route: str) -> Any:
            return json.load(opener.open(f"http://{url.netloc}/api/{route}{url.query}"))

        def ask(work: str, route: str) -> Any:
            start = time.perf_counter()
            answer = get(route)
            peak = re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]
            costs.append(Cost(work, int(peak) * 1024e-6, time.perf_counter() - start))
            # Another subject frees this one's caches, and the next peak starts from what is left.
            get("report?name=diagnostics&")
            (process / "clear_refs").write_text("5")
            return answer

        try:
            reports = ask("the index", "reports?")
            for work, route in BEFORE_REPORTS.items():
                ask(work, route)
            for name in (each["name"] for each in reports):
                ask(f"`{name}`", f"report?name={name}&")
        finally:
            server.terminate()
    return costs
