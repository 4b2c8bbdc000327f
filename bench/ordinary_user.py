"""Running weft without privileges, even where root runs the benchmark or the test."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import BUILD

NOBODY = 65534
IS_ROOT = os.getuid() == 0


def as_user(home: Path) -> list[str]:
    """The words that start a command as that user."""
    drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [*(drop if IS_ROOT else []), "env", f"HOME={home}", f"XDG_CACHE_HOME={home}/.cache"]


def give_to_user(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    if IS_ROOT:
        os.chown(folder, NOBODY, NOBODY)
    return folder


@contextmanager
def home_with_weft() -> Iterator[Path]:
    """A scratch folder with bin/weft in it, since the user may be unable to read the build."""
    with tempfile.TemporaryDirectory(prefix="weft-user-") as name:
        home = give_to_user(Path(name))
        for part in "bin", "lib":
            shutil.copytree(BUILD / part, home / part)
        for path in home.rglob("*"):
            path.chmod(0o755)
        yield home
