"""The check that folders include only what they may, and form no cycle."""

from pathlib import Path

import pytest
from harness import ROOT, run


def check(files, status):
    for name, included in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"#include {included}\n")
    return run(ROOT / "scripts/check-includes", ".", status=status).stdout


@pytest.mark.parametrize("file, included, status", [
    ("record/a.c", '"report/writer.h"', 0),
    ("report/deep/a.c", '"record/rows.h"', 1),
    ("import/a.c", '"record/stacks/unwinding.h"', 0),
    ("import/a.c", '"analysis/table.h"', 1),
    ("probe/a.c", '"base/error.h"', 1),
    ("probe/a.c", '"../base/error.h"', 1),
    ("probe/a.c", '"probe/../base/error.h"', 1),
    ("wire/a.h", "<glib.h>", 1),
    ("new/a.c", '"base/error.h"', 1),
])
def test_a_planted_include(file, included, status):
    assert (file in check({file: included}, status)) == status


@pytest.mark.parametrize("folders", [
    ["model/a", "model/b"],
    ["model", "model/a"],
    ["cli/a", "cli/b/deep", "cli/c"],
])
def test_a_planted_cycle_is_named_and_its_chain_alone_passes(folders):
    chain = {f"{user}/x.h": f'"{used}/x.h"' for user, used in zip(folders, folders[1:])}
    assert check(chain, 0) == ""
    said = check({f"{folders[-1]}/x.h": f'"{folders[0]}/x.h"'}, 1)
    assert "a cycle" in said
    assert all(f"{folder}/x.h:1" in said for folder in folders)
