"""Made-up sysfs trees, and a tracefs that only the command under test can see."""

import functools
import os
from pathlib import Path

import pytest
from harness import run

FAKE_TYPE = 1000
CHA_FORMATS = {
    "event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "tid_en": "config:19",
    "inv": "config:23", "thresh": "config:24-31", "filter_tid": "config1:0-8",
    "filter_state": "config1:17-26", "filter_rem": "config1:32", "filter_loc": "config1:33",
    "filter_all_op": "config1:35", "filter_nm": "config1:36", "filter_not_nm": "config1:37",
    "filter_opc0": "config1:41-50", "filter_opc1": "config1:51-60", "filter_nc": "config1:62",
    "filter_isoc": "config1:63",
}


class Sysfs:
    """A tree in the current folder. Each CPU is on the socket of its own number, unless told."""

    def __init__(self, sockets=None):
        self.root = Path("sys").resolve()
        self.environment = {**os.environ, "WEFT_SYSFS": str(self.root)}
        for cpu in range(max(os.cpu_count(), 2)):
            socket = cpu if sockets is None else sockets(cpu)
            self.write(f"devices/system/cpu/cpu{cpu}/topology/physical_package_id", socket)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def pmu(self, name, kind, cpumask=None, formats=(), events=()):
        files = {"type": kind, **({"cpumask": cpumask} if cpumask else {})}
        files.update({f"format/{term}": bits for term, bits in dict(formats).items()})
        files.update({f"events/{alias}": terms for alias, terms in dict(events).items()})
        for file, text in files.items():
            self.write(f"bus/event_source/devices/{name}/{file}", text)
        return self

    def chas(self, count, cpumask="0,1", kind=None, formats=CHA_FORMATS):
        for box in range(count):
            self.pmu(f"uncore_cha_{box}", kind or FAKE_TYPE + box, cpumask, formats)
        return self


def with_mounts(script):
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


# The machine may have it mounted already, and a second mount in that place fails.
REMOVE_TRACEFS = "{ umount -a -t tracefs,debugfs -l || true; }"
MOUNT_TRACEFS = " && mount -t tracefs nodev /sys/kernel/tracing"


@functools.cache
def mounting_works():
    mounts = with_mounts(REMOVE_TRACEFS + MOUNT_TRACEFS)
    return run(*mounts, "test", "-d", "/sys/kernel/tracing/events/sched",
               status=None).returncode == 0


def with_tracefs(mounted=True):
    """The words that start a command in a mount namespace of its own."""
    if not mounting_works():
        pytest.skip("only root can mount tracefs, and only if the kernel has it")
    return with_mounts(REMOVE_TRACEFS + MOUNT_TRACEFS * mounted)
