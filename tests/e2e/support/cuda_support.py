"""Real CUPTI libraries and headers, and the stand-in for a GPU that is built on them."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run, sql
from recording import REPORT, SOURCES, profile

STAND_IN = SOURCES / "cuda"
VERSIONS = ["12.1", "12.9", "toolkit", "13.1"]
# Without a driver, every function of this one overflows the stack, so it is only read.
READ_ONLY_VERSIONS = ["13.2"]
RECORDS = {
    "RUNTIME": "API",
    "DRIVER": "API",
    "CONCURRENT_KERNEL": "Kernel",
    "MEMCPY": "Memcpy",
    "MEMCPY2": "MemcpyPtoP",
    "MEMSET": "Memset",
    "SYNCHRONIZATION": "Synchronization",
    "GRAPH_TRACE": "GraphTrace",
    "MEMORY2": "Memory",
    "UNIFIED_MEMORY_COUNTER": "UnifiedMemoryCounter",
    "OVERHEAD": "Overhead",
    "DEVICE": "Device",
    "CONTEXT": "Context",
    "STREAM": "Stream",
    "COMPUTE_ENGINE_CTX_SWITCH": "ComputeEngineCtxSwitch",
}


def find_nvcc():
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


@functools.cache
def toolkit():
    """nvcc says where it is, since the one on PATH may be a script that stands elsewhere."""
    if not find_nvcc():
        pytest.skip("no CUDA toolkit is installed")
    settings = run(find_nvcc(), "-ccbin=g++", "--dryrun", "-E", "-x", "cu", os.devnull).stderr
    return Path(re.search(r"_HERE_=(.*)", settings)[1]).resolve().parent


def toolkit_file(*patterns):
    for pattern in patterns:
        for root in toolkit(), toolkit() / "extras/CUPTI", toolkit() / "targets/x86_64-linux":
            for path in root.glob(pattern):
                return path
    pytest.skip(f"the CUDA toolkit has no {patterns[0]}")


def toolkit_library(name):
    return toolkit_file(f"lib64/lib{name}.so", f"lib/lib{name}.so")


def without_comments(text):
    return re.sub(r"/\*.*?\*/|//[^\n]*", " ", text, flags=re.S)


@dataclass(frozen=True)
class Cupti:
    includes: tuple
    library: Path

    def header(self, name):
        return without_comments((self.includes[0] / name).read_text())

    @functools.cached_property
    def version(self):
        return int(re.search(r"define CUPTI_API_VERSION (\d+)", self.header("cupti_version.h"))[1])

    @functools.cached_property
    def structs(self):
        """The text between the braces of each struct, by its name."""
        text = self.header("cupti_activity.h") + self.header("cupti_callbacks.h")
        found = re.findall(r"^ ?typedef struct[ \w]*\s*\{(.*?)^\} (\w+);", text, re.S | re.M)
        return {name: body for body, name in found}

    def newest(self, family):
        """The struct that CUPTI fills in, such as CUpti_ActivityKernel10 for Kernel, or None."""
        pattern = re.compile(rf"CUpti_(?:Activity)?{family}(\d*)")
        found = filter(None, map(pattern.fullmatch, self.structs))
        return max(found, key=lambda match: int(match[1] or 0), default=[None])[0]

    def members(self, struct):
        body = re.sub(r"#ifndef CUPTILP64.*?#endif", "", self.structs[struct], flags=re.S)
        while "{" in body:
            body = re.sub(r"\{[^{}]*\}", "", body)
        return re.findall(r"(\w+)(?:\[\d+\])?;", body)

    @property
    def flags(self):
        return [f"-I{folder}" for folder in self.includes]

    @property
    def soname(self):
        return f"libcupti.so.{12 if self.version < 130000 else 13}"


@functools.cache
def fetch(version):
    return run(ROOT / "scripts/fetch-cupti", version, status=None, timeout=600)


@functools.cache
def real_cupti(version):
    if version == "toolkit":
        includes = toolkit_file("include/cupti.h").parent, toolkit_file("include/cuda.h").parent
        return Cupti(includes, toolkit_library("cupti").resolve())
    if fetch(version).returncode:
        pytest.skip(f"CUPTI {version} could not be fetched: {fetch(version).stderr[-300:]}")
    folder = Path(fetch(version).stdout.strip())
    return Cupti((folder / "include",), (folder / "lib/libcupti.so").resolve())


def any_cupti():
    return real_cupti("toolkit" if find_nvcc() else "13.1")


def built_once(key, sources, build):
    """A folder that `build` has filled, now or in an earlier run."""
    content = repr(key).encode() + b"".join(path.read_bytes() for path in sorted(sources))
    folder = BUILD / "programs" / hashlib.sha1(content).hexdigest()[:12]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=folder.parent))
        build(scratch)
        scratch.chmod(0o755)
        # Another test process may have been quicker.
        run("mv", "-T", scratch, folder, status=None)
    return folder


@dataclass(frozen=True)
class StandIn:
    real: Cupti
    folder: Path

    @property
    def cupti(self):
        return self.folder / "cupti" / self.real.soname

    @property
    def player(self):
        return self.folder / "player"

    def environment(self, **variables):
        """Under WSL, CUPTI has weft's own clock, so times are exact to the nanosecond."""
        return {**os.environ, "WEFT_CUPTI": str(self.cupti), "STAND_IN_WSL": "1", **variables}

    def play(self, lines, flags="", status=0, sampled=False, **variables):
        """Profile a run of these lines. Sampling would take most of its time."""
        flags = flags if sampled else f"-s none --cpuctxsw none {flags}"
        command = self.player, script(lines)
        return profile(*command, flags=flags, status=status, env=self.environment(**variables))


@functools.cache
def stand_in(real):
    def build(folder):
        (folder / "cupti").mkdir()
        records = {kind: family for kind, family in RECORDS.items() if real.newest(family)}
        with open(folder / "records.inc", "w") as out:
            for kind, family in records.items():
                struct = real.newest(family)
                members = " ".join(f"MEMBER({struct}, {name})" for name in real.members(struct))
                print(f"RECORD({kind}, {struct}, {members})", file=out)
        gcc = ["gcc", "-O0", "-D_GNU_SOURCE", "-pthread", "-fPIC", *real.flags, f"-I{folder}"]
        gcc += [f"-D{family}={real.newest(family)}" for family in set(records.values())]
        shared = ["-shared", "-Wl,-Bsymbolic-functions"]
        driver = [folder / "libcuda.stand-in.so", "-ldl", "-Wl,-rpath,$ORIGIN"]
        run(*gcc, *shared, STAND_IN / "driver.c", f"-Wl,-soname,{driver[0].name}", "-o", driver[0])
        run(*gcc, STAND_IN / "player.c", *driver, "-o", folder / "player")
        run(*gcc, *shared, STAND_IN / "player.c", *driver, "-o", folder / "player.so")
        cupti = [STAND_IN / "cupti.c", f'-DREAL_CUPTI="{real.library}"']
        library = folder / "cupti" / real.soname
        run(*gcc, *shared, *cupti, *driver, f"-Wl,-soname,{real.soname}", "-o", library)
        runtime = [STAND_IN / "runtime.c", "-Wl,-soname,libcudart-stand-in.so"]
        if real == any_cupti():
            run(*gcc, *shared, *runtime, *driver, "-o", folder / "libcudart-stand-in.so")
            profiler = [STAND_IN / "own_profiler.c", library, "-Wl,-rpath,$ORIGIN/cupti"]
            run(*gcc, *shared, *profiler, *driver, "-Wl,-z,now,-z,relro", "-o", folder / "own.so")

    sources = [*STAND_IN.iterdir(), SOURCES / "support.h", Path(__file__)]
    return StandIn(real, built_once(real, sources, build))


@functools.cache
def nvml_stand_in():
    """A folder for LD_LIBRARY_PATH."""
    fetched = run(ROOT / "scripts/fetch-nvml", status=None, timeout=600)
    if fetched.returncode:
        pytest.skip(f"nvml.h could not be fetched: {fetched.stderr[-300:]}")
    gcc = "gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{fetched.stdout.strip()}"
    source = STAND_IN / "nvml.c"
    return built_once(
        "nvml", [source], lambda folder: run(*gcc, source, "-o", folder / "libnvidia-ml.so.1")
    )


def record(kind, **members):
    """A line of a script."""
    return [kind, *(f"{name}={value}" for name, value in members.items())]


def script(lines, name="script"):
    """Lines are lists of words, or texts whose words have spaces between."""
    words = (line.split() if isinstance(line, str) else map(str, line) for line in lines)
    Path(name).write_text("".join("\t".join(line) + "\n" for line in words))
    return name


def rows(table, report=REPORT):
    """A table as dictionaries, in order of start, with names in place of their ids."""
    strings = dict(sql(report, "SELECT id, value FROM StringIds"))
    columns = [name for _, name, *_ in sql(report, f"PRAGMA table_info({table})")]
    if not columns:
        return []
    named = {"nameId", "demangledName", "shortName", "mangledName", "CpuInstruction", "module"}
    order = "ORDER BY start, rowid" if "start" in columns else ""
    return [
        {name: strings.get(cell) if name in named else cell for name, cell in zip(columns, row)}
        for row in sql(report, f"SELECT * FROM {table} {order}")
    ]


def activity(kind, report=REPORT):
    return rows(f"CUPTI_ACTIVITY_KIND_{kind}", report)


def holds(row, **expected):
    assert {name: row[name] for name in expected} == expected


def length(row):
    return row["end"] - row["start"]
