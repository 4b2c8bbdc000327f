"""Runs a Hexagon program under QEMU, and turns its packet trace into an event log.

The control flow is real. QEMU has no timing, so each packet takes one cycle.
"""

import re
from pathlib import Path

from harness import run
from hexagon_logs import call, jump, mark


def build(source, program, *flags):
    run("clang", "--target=hexagon", "-g", "-ffreestanding", "-fno-pic", "-G0", *flags,
        "-c", source, "-o", f"{program}.o")
    run("ld.lld", f"{program}.o", "-o", program)
    return program


def disassemble(program):
    """{address: (text, address of the next packet)}"""
    packets = {}
    for line in run("llvm-objdump", "-d", program).stdout.splitlines():
        if match := re.match(r" *([0-9a-f]+):\t[^\t]*\t[0-9a-f]{8} (.*)", line):
            address, text = int(match[1], 16), match[2]
            if text.startswith("{"):
                start, so_far = address, ""
            so_far += text
            packets[start] = (so_far, address + 4)
    return packets


def trace(program):
    """The address of each packet that ran, and the name of its function."""
    run("qemu-hexagon", "-singlestep", "-d", "exec,nochain", "-D", "packets.txt", program)
    found = re.findall(r"\[\w+/(\w+)/.*\] (\w*)", Path("packets.txt").read_text())
    return [(int(address, 16), name) for address, name in found]


def flow_type(text, target, loop_starts, dealloc_return):
    for level in "01":
        if f"endloop{level}" in text.replace("endloop01", "endloop0 endloop1"):
            if target == loop_starts.get(level):
                return f"ENDLOOP{level}"
    if "dealloc_return" in text:
        return dealloc_return
    if "jumpr" in text:
        return "JUMPR_R31" if re.search(r"jumpr\S* r31", text) else "JUMPR"
    return "JUMPNEW" if ".new)" in text else "JUMP"


def log_of(program, dealloc_return):
    """The guide does not say what TYPE a dealloc_return has, so the caller chooses."""
    packets, addresses = disassemble(program), [address for address, _ in trace(program)]
    lines, loop_starts = [mark(0)], {}
    for cycle, (pc, target) in enumerate(zip(addresses, addresses[1:]), 1):
        text, following = packets[pc]
        for level, start in re.findall(r"loop([01])\((?:##)?0x(\w+)", text):
            loop_starts[level] = int(start, 16)
        if re.search(r"\bcallr?\b", text) and target != following:
            lines.append(call(cycle, pc, target))
        elif target != following or re.search(r"(?<!\)) \tjump ", text):
            kind = flow_type(text, target, loop_starts, dealloc_return)
            lines.append(jump(cycle, pc, target, kind))
    return [*lines, mark(len(addresses))]
