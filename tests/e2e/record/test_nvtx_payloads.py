"""NVTX's extended payloads, and choosing domains."""

import json

import pytest
from cuda_support import rows, toolkit_file, toolkit_library
from harness import sql, weft
from recording import REPORT, diagnostics, profile, program


def recorded(*arguments, flags=""):
    built = program("cuda/nvtx_payloads.c", f"-I{toolkit_file('include/nvtx3').parent}")
    return profile(built, *arguments, flags=f"-s none --cpuctxsw none {flags}").stdout


def payloads():
    query = """SELECT coalesce(text, value), jsonText FROM NVTX_EVENTS
               LEFT JOIN StringIds ON id = textId WHERE eventType IN (34, 59, 60)"""
    return {name: text and json.loads(text) for name, text in sql(REPORT, query)}


def test_payloads_become_json():
    recorded()
    reals = [0, -1.5, 1200, 0.001, 1e300, 2.5e-9, 123456.789, 1, None]
    assert payloads() == {
        "all": {
            "small": -3,
            "1": 2**64 - 1,
            "colours": ["blue", 9],
            "fixed": "abcd",
            "pointed": 'a "b"\n\\',
            "wild": None,
            "handle": "kept",
            "point": {"x": -7, "y": 0.1},
        },
        "short": {"small": -3},
        "unregistered": None,
        "reals": {"count": 9, "numbers": reals},
        "too long": {"count": 1000, "...": True},
        "false length": {"count": -1},
        "pushed": {"is": "pushed", "result": 4},
        "started": {"is": "started", "result": 4},
    }
    assert "unmatched" not in diagnostics()
    assert all(row["end"] for row in rows("NVTX_EVENTS") if row["eventType"] in (59, 60))


def test_a_range_with_payloads_can_be_the_one_captured():
    recorded(flags="-c nvtx -p pushed@payloads --capture-range-end stop")
    assert payloads() == {"pushed": {"is": "pushed", "result": 4}}


def test_nccl_tells_the_size_of_each_message():
    recorded(toolkit_library("nccl"))
    sizes = {name: members["Message size [bytes]"] for name, members in payloads().items()}
    assert sizes == {"ncclAllReduce": 4000, "ncclAllGather": 12}


@pytest.mark.parametrize(
    "flags, enabled, kept",
    [
        ("", "111", {"outer", "default", "solver", "a,b"}),
        ("--nvtx-domain-include solver,a\\,b", "011", {"solver", "a,b"}),
        ("--nvtx-domain-include default", "100", {"outer", "default"}),
        ("--nvtx-domain-exclude solver", "101", {"outer", "default", "a,b"}),
        ("--nvtx-domain-exclude default -c nvtx -p outer --kill none", "011", {"solver", "a,b"}),
    ],
)
def test_domains_are_chosen(flags, enabled, kept):
    assert recorded("domains", flags=flags) == f"{enabled} 0\n"
    assert payloads().keys() == kept
    assert "named thread" in [row["text"] for row in rows("NVTX_EVENTS")]


def test_a_wrong_choice_of_domains_is_named():
    both = "--nvtx-domain-include=a", "--nvtx-domain-exclude=b"
    assert "not both" in weft("profile", *both, "true", status=2).stderr
    assert "'a,,b'" in weft("profile", "--nvtx-domain-exclude=a,,b", "true", status=2).stderr
