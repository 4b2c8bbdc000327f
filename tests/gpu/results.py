"""The summary of the checks, and the archive that holds it with their logs and reports."""

import gzip
import io
import tarfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

SUMMARY, ARCHIVE = "weft-gpu-summary.txt", "weft-gpu-results.tar"
MOST_BYTES = 15_000_000
# Compressing more than this would take too long, and would not fit.
LARGEST_FILE = 60_000_000
LONGEST_FAILURE = 20_000
KEPT = "*.txt", "*.sqlite", "*.weft-journal"


@dataclass
class Check:
    name: str
    outcome: str = "passed"
    seconds: float = 0
    folder: Path = None
    notes: list = field(default_factory=list)
    failure: str = ""
    has_ended: bool = False


def totals(checks):
    counts = Counter(check.outcome for check in checks)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "FAILED", "not run"))


def summary(machine, checks):
    lines = [*machine, ""]
    for check in checks:
        lines.append(f"{check.outcome:8}{check.seconds:5.0f} s  {check.name}")
        lines += [f"{'':19}{note}" for note in check.notes]
    return "\n".join([*lines, "", totals(checks), ""])


def write_summary(folder, machine, checks):
    failures = [
        f"\n== {check.name}\n{check.failure[-LONGEST_FAILURE:]}\n"
        for check in checks
        if check.failure
    ]
    (folder / SUMMARY).write_text(summary(machine, checks) + "".join(failures), errors="replace")


def files_by_worth(checks):
    """Logs, then the reports of failures, then the others, each from the smallest."""
    files = [
        (path.suffix != ".txt", check.outcome != "FAILED", path.stat().st_size, check.name, path)
        for check in checks
        if check.folder
        for pattern in KEPT
        for path in check.folder.glob(pattern)
    ]
    return [(f"{name}/{path.name}", path, size) for *_, size, name, path in sorted(files)]


def write_archive(folder, checks):
    """Each file is compressed on its own, so that the archive's size is known as it grows."""
    left_out, spent = [], 0
    with tarfile.open(folder / ARCHIVE, "w") as archive:

        def add(name, content):
            entry = tarfile.TarInfo(f"weft-gpu-results/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))

        add(SUMMARY, (folder / SUMMARY).read_bytes())
        for name, path, size in files_by_worth(checks):
            is_worth_trying = size < LARGEST_FILE and spent < 4 * LARGEST_FILE
            packed = gzip.compress(path.read_bytes(), 1) if is_worth_trying else None
            spent += size if packed else 0
            if packed and archive.offset + len(packed) < MOST_BYTES:
                add(f"{name}.gz", packed)
            else:
                left_out.append(f"{name}\n")
        add("left-out.txt", "".join(left_out).encode())
