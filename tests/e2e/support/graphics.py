"""What the tests of every graphics API share: software drivers, and an X server of their own."""

import os
import select
import shutil
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

LAVAPIPE = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)


def need_programs(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


def software_rendering():
    """An environment in which Mesa draws on one CPU thread, whatever GPU the machine has."""
    environment = {
        name: text for name, text in os.environ.items()
        if name not in ("DISPLAY", "WAYLAND_DISPLAY") and not name.startswith("VK_")
    }
    environment.update(LIBGL_ALWAYS_SOFTWARE="1", LP_NUM_THREADS="1", vblank_mode="0",
                       MESA_SHADER_CACHE_DISABLE="true", NODEVICE_SELECT="1")
    if LAVAPIPE:
        environment["VK_ICD_FILENAMES"] = str(LAVAPIPE)
    return environment


def write_authority(path):
    """A random cookie for any display, so that no other program can use the server."""
    any_family = 0xFFFF
    fields = [b"", b"", b"MIT-MAGIC-COOKIE-1", os.urandom(16)]
    path.touch(0o600)
    path.write_bytes(struct.pack(">H", any_family)
                     + b"".join(struct.pack(">H", len(field)) + field for field in fields))


@contextmanager
def x_server(folder):
    """Yields the environment of a client. The server picks a free display itself."""
    need_programs("Xvfb")
    environment = software_rendering()
    authority, log = folder / "Xauthority", folder / "Xvfb.log"
    write_authority(authority)
    command = ["setpriv", "--pdeathsig", "TERM", "Xvfb", "-displayfd", "1", "-nolisten", "tcp",
               "-noreset", "-auth", authority, "-screen", "0", "320x320x24"]
    with log.open("w") as errors, subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
    ) as server:
        try:
            is_ready = select.select([server.stdout], [], [], 120)[0]
            number = server.stdout.readline().strip() if is_ready else ""
            assert number, f"Xvfb did not start: {log.read_text()}"
            yield {**environment, "DISPLAY": f":{number}", "XAUTHORITY": str(authority),
                   "XDG_RUNTIME_DIR": str(folder)}
        finally:
            server.terminate()
