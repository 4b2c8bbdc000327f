"""Writing Hexagon event logs and symbol files, and importing them."""

import struct
from pathlib import Path

from harness import stats, weft

REPORT = "run.sqlite"
# Each is 0x1000 bytes long, so an address tells its function at a glance.
FUNCTIONS = {"main": 0x1000, "f": 0x2000, "g": 0x3000, "h": 0x4000, "isr": 0x8000, "svc": 0x9000}


def write_elf(path, functions=FUNCTIONS, variables=(), machine=164):
    """A 32-bit ELF file with nothing but symbols. `variables` has (name, address, size)."""
    symbols = [(name, address, 0x1000, 2) for name, address in functions.items()]
    symbols += [(name, address, size, 1) for name, address, size in variables]
    names, table = b"\0", bytes(16)
    for name, address, size, kind in symbols:
        table += struct.pack("<IIIBBH", len(names), address, size, 0x10 | kind, 0, 1)
        names += name.encode() + b"\0"
    names += bytes(-len(names) % 4)
    sections = [(0,) * 10, (0, 3, 0, 0, 52, len(names), 0, 0, 1, 0),
                (0, 2, 0, 0, 52 + len(names), len(table), 1, 1, 4, 16)]
    header = b"\x7fELF\1\1\1" + bytes(9) + struct.pack(
        "<HHIIIIIHHHHHH", 2, machine, 1, 0, 0, 52 + len(names) + len(table), 0, 52, 0, 0, 40, 3, 1)
    Path(path).write_bytes(header + names + table
                           + b"".join(struct.pack("<10I", *section) for section in sections))
    return path


def event(tag, cycle, th=0, **fields):
    decimal = ("WAY", "IDX", "INT", "TRAP")
    texts = [f"{name}={value if isinstance(value, str) or name in decimal else hex(value)}"
             for name, value in fields.items()]
    return ",".join([tag, f"CY={cycle}", f"TH={th}", *texts])


def call(cycle, pc, target, th=0):
    return event("CALL", cycle, th, PC=pc, DPC=target)


def jump(cycle, pc, target, kind="JUMP", th=0):
    return event("COF", cycle, th, PC=pc, DPC=target, TYPE=kind)


def ret(cycle, pc, target, th=0):
    return jump(cycle, pc, target, "JUMPR_R31", th)


def switch(cycle, number, name, th=0, asid=0):
    return event("SWTS", cycle, th, ASID=asid, SWT=number, NAME=f'"{name}"')


def interrupt(cycle, number, return_address, handler=0x8000, th=0):
    return event("INTT", cycle, th, INT=number, ELR=return_address, DPC=handler)


def trap(cycle, number, return_address, handler=0x9000, th=0):
    return event("TRAP", cycle, th, TRAP=number, ELR=return_address, DPC=handler)


def rte(cycle, pc, target, th=0):
    return event("RTE", cycle, th, PC=pc, DPC=target)


def access(tag, cycle, pc, address=0x100000, way=0, th=0):
    return event(tag, cycle, th, PC=pc, VA=address, PA=address, WAY=way)


def mark(cycle, th=0):
    """An event that changes nothing, to begin or end a log at a cycle."""
    return event("SP", cycle, th, SP=0x7000)


def write_log(lines, path="run.log"):
    Path(path).write_text("".join(line + "\n" for line in lines))
    return path


def weft_import(*arguments, **options):
    """Returns what it said beside the name of the report."""
    return weft("import", "-q", "-f", "true", "-o", REPORT, *arguments, **options).stderr


def imported(lines, *flags, symbols=True):
    elf = ["--symbols", write_elf("prog.elf")] if symbols else []
    return weft_import(*elf, *flags, write_log(lines))


def rows(name, *flags):
    """A report's rows as tuples, with numbers as numbers."""
    def value(text):
        for kind in int, float:
            try:
                return kind(text)
            except ValueError:
                pass
        return text or None

    return [tuple(map(value, row.values())) for row in stats(REPORT, f"hexagon_{name}_sum", *flags)]


def functions(*flags):
    """{name: (calls, self cycles, total cycles)}"""
    return {row[-1]: row[:3] for row in rows("func", *flags)}


def folded(*flags):
    lines = weft("export", "-t", "folded", "-o", "-", *flags, REPORT).stdout.splitlines()
    return {stack: int(cycles) for stack, cycles in (line.rsplit(" ", 1) for line in lines)}
