"""tables.py LIBRARY: holds weft's lines and qualified names to Python's own, on real modules."""

import ctypes
import dis
import importlib
import sys
import types

MODULES = ["argparse", "asyncio.base_events", "dataclasses", "functools", "typing", "textwrap"]


class LineTable(ctypes.Structure):
    _fields_ = [
        ("minor", ctypes.c_int),
        ("first_line", ctypes.c_int32),
        ("bytes", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
    ]


def all_code(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from all_code(constant)


def check_lines(weft, code):
    minor = sys.version_info.minor
    data = code.co_linetable if minor > 9 else code.co_lnotab
    table = LineTable(minor, code.co_firstlineno, data, len(data))
    starts = [(offset, line) for offset, line in dis.findlinestarts(code) if line]
    for offset, line in starts:
        assert weft.line_table_find(ctypes.byref(table), offset) == line, (code, offset)
    return len(starts)


def main():
    weft = ctypes.CDLL(sys.argv[1])
    weft.python_scopes_new.restype = ctypes.c_void_p
    weft.python_scopes_qualify.restype = ctypes.c_char_p
    lines = names = 0
    for module in MODULES:
        with open(importlib.import_module(module).__file__, "rb") as file:
            source = file.read()
        scopes = ctypes.c_void_p(weft.python_scopes_new(source))
        for code in all_code(compile(source, module, "exec")):
            lines += check_lines(weft, code)
            # Later versions have more kinds of scope. What is inside a lambda has no statement.
            if sys.version_info.minor == 11 and ">.<" not in code.co_qualname.replace("s>.<", ""):
                name = code.co_name.encode()
                found = weft.python_scopes_qualify(scopes, name, code.co_firstlineno)
                assert found.decode() == code.co_qualname, (found, code)
                names += 1
    print(lines, names)


main()
