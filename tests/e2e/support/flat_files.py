"""hpcrun-flat files, written and read with none of weft's code."""

import re
import struct
from pathlib import Path

from harness import run
from recording import SOURCES

MAGIC = b"HPCRUN-FLAT_______"
PIE_BASE = 0x55D0C0A00000


def text(value):
    data = value if isinstance(value, bytes) else str(value).encode()
    return struct.pack("<I", len(data)) + data


def encode(modules, magic=MAGIC):
    """A module is (path, load address, events), and an event (name, period, {offset: samples})."""
    data = magic + b"01.00l" + struct.pack("<I", len(modules))
    for path, load_address, events in modules:
        data += text(path) + struct.pack("<QI", load_address, len(events))
        for name, period, buckets in events:
            data += text(name) + text(name) + struct.pack("<QQ", period, len(buckets))
            data += b"".join(struct.pack("<IQ", count, at) for at, count in buckets.items())
    return data


def write(name, *modules):
    Path(name).write_bytes(encode(modules))
    return name


def decode(data):
    """The modules as `encode` takes them, but with buckets as a list of pairs."""
    assert data[:24] == MAGIC + b"01.00l"
    at = 24

    def take(layout):
        nonlocal at
        at += struct.calcsize(layout)
        return struct.unpack(layout, data[at - struct.calcsize(layout):at])

    def string():
        return take(f"<{take('<I')[0]}s")[0].decode()

    def event():
        name, _, (period, count) = string(), string(), take("<QQ")
        return name, period, [take("<IQ")[::-1] for _ in range(count)]

    modules = [(string(), take("<Q")[0], [event() for _ in range(take("<I")[0])])
               for _ in range(take("<I")[0])]
    assert at == len(data)
    return modules


class Binary:
    """Where the kernel would put a file's code, by readelf and nm."""

    def __init__(self, path):
        self.path = Path(path).resolve()
        headers = run("readelf", "-lW", path).stdout
        address, size = re.search(r"LOAD +\S+ (\S+) \S+ \S+ (\S+) R E", headers).groups()
        self.start, self.end = int(address, 16), int(address, 16) + int(size, 16)
        self.first_page = self.start & ~0xFFF
        self.load_address = self.first_page + (PIE_BASE if "type is DYN" in headers else 0)

    def offset(self, function):
        address = re.search(rf"^(\w+) [tTW] {function}$", run("nm", self.path).stdout, re.M)[1]
        return int(address, 16) - self.first_page

    def module(self, *events, path=None):
        """An event is (name, period, {function: samples})."""
        return (path or self.path, self.load_address, [
            (name, period, {self.offset(function): count for function, count in samples.items()})
            for name, period, samples in events])


def line_of(source, comment):
    """The number of the line of a test program that ends with that comment."""
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if f"/* {comment}" in line]
    return number
