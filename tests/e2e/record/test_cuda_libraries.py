"""The wrappers of cuBLAS, cuDNN and NCCL."""

import os
import re
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest
from agreement import assert_readers_agree
from cuda_support import built_once, holds, rows, toolkit_file, toolkit_library
from harness import ROOT, run, stats
from recording import REPORT, SOURCES, program, unharmed

LISTER = runpy.run_path(ROOT / "scripts/list_cuda_functions.py")
ALL = "-t cublas,cudnn,nccl -s none"


def counts(table):
    return Counter(row["nameId"] for row in rows(table))


def python(code):
    return unharmed(sys.executable, "-c", "from ctypes import *\n" + code, flags=ALL).stdout


@pytest.fixture(scope="session")
def imitation():
    """Two versions of a library that gives known answers, and a program and plug-ins on them."""
    library, user = SOURCES / "cuda_library.cpp", SOURCES / "cuda_library_user.cpp"

    def build(folder):
        for version in 12, 13:
            name = f"libcublas.so.{version}"
            shared = ["g++", "-O1", "-fPIC", "-shared"]
            versioned = [f"-DVERSION={version}", f"-Wl,-soname,{name},--default-symver"]
            run(*shared, library, *versioned, "-o", folder / name)
            linked = [user, "-mno-red-zone", folder / name, "-Wl,-rpath,$ORIGIN"]
            run(*shared, *linked, "-o", folder / f"plugin{version}.so")
        run("g++", "-O1", *linked, "-Wl,-z,now", "-o", folder / "user")

    return built_once("imitation", [library, user], build)


def test_arguments_results_and_exceptions_pass_through(imitation):
    said = unharmed(imitation / "user", flags=ALL).stdout.splitlines()
    assert said[0] == said[1] and said[2:] == ["thrown", "9.5 -1.5 33", "113 8"]
    assert counts("CUBLAS_EVENTS") == dict(
        cublasGemmStridedBatchedEx=2, cublasZdotu=1, cublasSgemm_v2=1
    )
    holds(*rows("WEFT_NCCL_EVENTS"), nameId="ncclCommInitRank", returnValue=113, bytes=None)
    assert_readers_agree(REPORT, "cuBLAS", "NCCL")


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_each_plugin_keeps_its_own_version(imitation, scope):
    said = python(
        f"""old, new = CDLL("{imitation}/plugin12.so", {scope}), CDLL("{imitation}/plugin13.so")
print(old.version(), new.version(), old.version(), new.version())"""
    )
    assert said == "12 13 12 13\n"
    assert counts("CUBLAS_EVENTS") == dict(cublasGetVersion_v2=4)


def test_dlsym_gives_wrappers_and_tells_the_truth(imitation):
    said = python(
        f"""everything, default = CDLL(None), CDLL(None, handle=0)
print(hasattr(everything, "cublasSgemm_v2"), hasattr(default, "cublasSgemm_v2"))
old = CDLL("{imitation}/libcublas.so.12")
print(hasattr(everything, "cublasSgemm_v2"))
new = CDLL("{imitation}/libcublas.so.13", RTLD_GLOBAL)
print([each.cublasGetVersion_v2() for each in (old, new, everything, default)])
print(new.cublasOfTheFuture(), c_int.in_dll(new, "cublasSomeVariable").value)
print(hasattr(new, "cublasDgemm_v2"), hasattr(default, "cublasDgemm_v2"))"""
    )
    assert said == "False False\nFalse\n[12, 13, 13, 13]\n2099 5\nFalse False\n"
    assert counts("CUBLAS_EVENTS") == dict(cublasGetVersion_v2=4, cublasOfTheFuture=1)


def test_a_sanitized_program_and_another_hook_on_dlsym(imitation):
    library = imitation / "libcublas.so.13"
    flags = ["-fsanitize=address", "-mno-red-zone", library, f"-Wl,-rpath,{imitation}"]
    environment = dict(os.environ, ASAN_OPTIONS="detect_leaks=0")
    user = program("cuda_library_user.cpp", *flags)
    unharmed(user, flags="-t osrt,opengl,cublas,cudnn,nccl", env=environment)
    assert counts("CUBLAS_EVENTS")["cublasZdotu"] == 1


def test_only_the_library_that_is_asked_for_is_wrapped(imitation):
    unharmed(imitation / "user", flags="-t nccl")
    assert rows("WEFT_NCCL_EVENTS") and not rows("CUBLAS_EVENTS")


def built_on_real_libraries(*flags):
    libraries = [toolkit_library(name) for name in ("cublas", "cublasLt", "cudnn", "nccl")]
    headers = [toolkit_file(f"include/{name}.h") for name in ("cublas_v2", "cudnn", "nccl")]
    paths = [f"-I{path.parent}" for path in headers] + [f"-Wl,-rpath,{libraries[0].parent}"]
    return program("cuda/real_libraries.c", *flags, *paths, *libraries)


@pytest.mark.parametrize("how", ["linked", "dlopen"])
def test_the_real_libraries_fail_as_usual_and_are_traced(how):
    if how == "linked":
        said = unharmed(built_on_real_libraries(), flags=ALL).stdout
    else:
        said = python(f"CDLL('{built_on_real_libraries('-shared', '-fPIC')}').main()")
    assert f"\n{2 * 3 * 5 * 7 * 4}\n" in said
    assert counts("CUBLAS_EVENTS") == dict(cublasSgemm_v2=3, cublasLtGetVersion=1)
    assert counts("CUDNN_EVENTS") == dict(
        cudnnCreateTensorDescriptor=1, cudnnSetTensor4dDescriptor=1, cudnnGetTensorSizeInBytes=1
    )
    everyone, send, reduce, text = rows("WEFT_NCCL_EVENTS")
    holds(everyone, nameId="ncclAllReduce", bytes=2000, peer=None, returnValue=4)
    holds(send, nameId="ncclSend", bytes=80, peer=3)
    holds(reduce, nameId="ncclReduce", bytes=20, peer=2)
    holds(text, nameId="ncclGetErrorString", bytes=None, returnValue=None)
    assert len(stats(REPORT, "cublas_sum")) == 2 and len(stats(REPORT, "cudnn_sum")) == 3
    assert len(stats(REPORT, "nccl_sum")) == 4
    sizes = stats(REPORT, "nccl_size_sum")
    assert len(sizes) == 3 and sizes[0]["Total (MB)"] == "0.002"


@pytest.mark.parametrize("library", ["cublas", "cudnn", "nccl"])
def test_every_function_of_the_installed_headers_is_wrapped(library):
    declared = LISTER["declarations"](toolkit_file(f"include/{library}.h").parent, library)
    assert len(declared) > 20
    assert not declared.keys() - LISTER["listed"](library), "run scripts/list_cuda_functions.py"
    # The wrapper copies 32 words, and six more arguments travel in registers.
    assert max(parameters.count(",") + 1 for parameters in declared.values()) <= 38


def test_the_places_of_nccls_parameters_are_the_headers():
    declared = LISTER["declarations"](toolkit_file("include/nccl.h").parent, "nccl")
    source = Path(ROOT / "src/probe/cuda_libraries/nccl.c").read_text()
    transfers = re.findall(r'\{"(nccl\w+)", (\d), (\w+), (\d)\}', source)
    known = [transfer for transfer in transfers if transfer[0] in declared]
    assert len(known) >= 8
    for name, count, peer, communicator in known:
        parameters = declared[name].split(",")
        assert "count" in parameters[int(count)] and "DataType" in parameters[int(count) + 1]
        assert "ncclComm_t" in parameters[int(communicator)]
        ranks = [str(i) for i, text in enumerate(parameters) if re.search("peer|root", text)]
        assert [peer] == (ranks or ["NONE"])
