"""Writes perf.data, for what perf cannot record here: cycles, whole machines, other kernels."""

import struct
from pathlib import Path

IP, TID, TIME, ADDR, READ, CHAIN, ID, CPU, PERIOD, STREAM, RAW, BRANCHES, REGS, STACK = (
    1 << bit for bit in range(14))
IDENTIFIER = 1 << 16
USUAL = IP | TID | TIME | PERIOD | CHAIN | IDENTIFIER
HARDWARE, SOFTWARE, TRACEPOINT = range(3)
IN_KERNEL, IN_USER, IN_GUEST = 1, 2, 4
KERNEL_PART, USER_PART = 2**64 - 128, 2**64 - 512
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, SWITCH, SWITCH_CPU_WIDE = 1, 2, 3, 4, 7, 9, 14, 15
ROUND = struct.pack("<IHH", 68, 0, 8)
KERNEL = 0xFFFFFFFF81000000


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = text.encode() + b"\0"
    return data + bytes(-len(data) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class Event:
    def __init__(self, name="cpu-clock", kind=SOFTWARE, config=0, fields=USUAL, rate=1000,
                 period=None, switches=False, branches=0, registers=0):
        self.name, self.fields, self.id = name, fields, None
        flags = 1 << 18 | (0 if period else 1 << 10) | (1 << 26 if switches else 0)
        self.attributes = (struct.pack("<II", kind, 128)
                           + words(config, period or rate, fields, 0, flags, 0, 0, 0, branches,
                                   registers)).ljust(128, b"\0")

    def pick(self, *parts):
        return b"".join(part for field, part in parts if self.fields & field)

    def other(self, kind, body, time=0, pid=0, tid=None, cpu=0, misc=IN_USER):
        thread = struct.pack("<ii", pid, pid if tid is None else tid)
        return record(kind, body + self.pick(
            (TID, thread), (TIME, words(time)), (ID, words(self.id)), (STREAM, words(7)),
            (CPU, words(cpu)), (IDENTIFIER, words(self.id))), misc)

    def sample(self, time, pid, user=(), kernel=(), tid=None, period=1000000, cpu=0, raw=b"",
               tail=b"", mode=None):
        chain = [KERNEL_PART] * bool(kernel) + [*kernel] + [USER_PART] * bool(user) + [*user]
        raw += bytes(-(len(raw) + 4) % 8)
        return record(SAMPLE, self.pick(
            (IDENTIFIER, words(self.id)), (IP, words([*kernel, *user, 0][0])),
            (TID, struct.pack("<ii", pid, pid if tid is None else tid)), (TIME, words(time)),
            (ADDR, words(5)), (ID, words(self.id)), (STREAM, words(7)), (CPU, words(cpu)),
            (PERIOD, words(period)), (CHAIN, words(len(chain), *chain)),
            (RAW, struct.pack("<I", len(raw)) + raw),
        ) + tail, mode or (IN_KERNEL if kernel else IN_USER))

    def name_thread(self, pid, name, time=0, tid=None, is_exec=False):
        body = struct.pack("<ii", pid, tid or pid) + padded(name)
        return self.other(COMM, body, time, pid, tid, misc=is_exec << 13)

    def life(self, kind, time, pid, parent):
        return self.other(kind, struct.pack("<4iQ", pid, parent, pid, parent, time), time, pid)

    def mapping(self, pid, start, size, offset, path, time=0):
        body = struct.pack("<ii", pid, pid) + words(start, size, offset) + padded(str(path))
        return self.other(MMAP, body, time, pid, misc=IN_KERNEL if pid < 0 else IN_USER)


def build_id(path, digits, mode=IN_USER):
    stored = bytes.fromhex(digits).ljust(20, b"\0") + bytes([len(digits) // 2, 0, 0, 0])
    return record(67, struct.pack("<i", -1) + stored + padded(str(path)), mode | 1 << 15)


def tracing_data(system, *formats):
    files = b"".join(words(len(text)) + text.encode() for text in formats)
    return (b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096) + b"header_page\0" + words(0)
            + b"header_event\0" + words(0) + struct.pack("<II", 0, 1) + system.encode() + b"\0"
            + struct.pack("<I", len(formats)) + files)


def compressed(records, chance, kind=81):
    """One zstd frame of stored blocks, cut at random, so that records straddle the pieces."""
    data, pieces = b"".join(records), [bytes.fromhex("28b52ffd 00 50")]
    while data:
        size = min(chance.randrange(1, 900), len(data))
        pieces.append((size << 3).to_bytes(3, "little") + data[:size])
        data = data[size:]
    return [record(81, piece) if kind == 81 else
            record(83, words(len(piece)) + piece + bytes(-len(piece) % 8)) for piece in pieces]


class PerfData:
    def __init__(self, *events, features=()):
        self.events, self.features = events, dict(features)
        for number, event in enumerate(events):
            event.id = 100 + number
        self.features[12] = struct.pack("<II", len(events), 128) + b"".join(
            event.attributes + struct.pack("<I", 1) + string(event.name) + words(event.id)
            for event in events)

    def pipe(self, records):
        parts = [b"PERFILE2", words(16)]
        parts += [record(64, event.attributes + words(event.id)) for event in self.events]
        for number, data in sorted(self.features.items()):
            data += bytes(-len(data) % 8) if number == 1 else b""
            parts.append(record(66, words(len(data))) + data if number == 1 else
                         data if number == 2 else record(80, words(number) + data))
        return b"".join(parts + records)

    def data_offset(self):
        return 104 + len(self.events) * (8 + 144)

    def file(self, records):
        ids = words(*(event.id for event in self.events))
        attributes = b"".join(event.attributes + words(104 + 8 * number, 8)
                              for number, event in enumerate(self.events))
        data = b"".join(records)
        place, table = self.data_offset() + len(data) + 16 * len(self.features), b""
        for _, feature in sorted(self.features.items()):
            table += words(place, len(feature))
            place += len(feature)
        header = b"PERFILE2" + words(104, 144, 104 + len(ids), len(attributes), self.data_offset(),
                                     len(data), 0, 0, sum(1 << n for n in self.features), 0, 0, 0)
        return b"".join([header, ids, attributes, data, table,
                         *(feature for _, feature in sorted(self.features.items()))])

    def write(self, records, path="perf.data"):
        Path(path).write_bytes(self.file(records))
        return path
