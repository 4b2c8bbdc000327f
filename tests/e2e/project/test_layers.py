"""The check that folders include only what they may."""

from pathlib import Path

import pytest
from harness import ROOT, run


@pytest.mark.parametrize("file, line, status", [
    ("record/a.c", '#include "report/writer.h"', 0),
    ("report/deep/a.c", '#include "record/rows.h"', 1),
    ("probe/a.c", '#include "base/error.h"', 1),
    ("probe/a.c", '#include "../base/error.h"', 1),
    ("wire/a.h", "#include <glib.h>", 1),
    ("new/a.c", '#include "base/error.h"', 1),
])
def test_a_planted_include(file, line, status):
    for folder in ("arch", "wire", "probe", Path(file).parent):
        Path(folder).mkdir(parents=True, exist_ok=True)
    Path(file).write_text(line + "\n")
    assert (file in run(ROOT / "scripts/check-includes", ".", status=status).stdout) == status
