"""`weft events`: what there is, how it is encoded, and what can be counted together."""

import csv
import io

import pytest
from counting import Sysfs
from harness import ROOT, weft

CHA = "skx_unc_cha0::UNC_C_"
ALL = "skx_unc_cha*::UNC_C_"


def listed(*arguments, **options):
    output = weft("events", "--format", "csv", *arguments, **options).stdout
    return list(csv.DictReader(io.StringIO(output)))


def encoded(event, **options):
    fields = weft("events", "--encode", event, **options).stdout.split()
    return tuple(int(field.split("=")[1], 16) for field in fields)


def refusal(event, **options):
    result = weft("events", "--encode", event, status=None, **options)
    assert result.returncode in (1, 2) and not result.stdout, event
    return result.stderr


def test_every_answer_of_the_cha_table():
    with open(ROOT / "tests/data/skx-cha.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) == 70
    for row in rows:
        if row["result"] == "ok":
            said = weft("events", "--encode", row["event"]).stdout
            assert said == f"config={row['config']} config1={row['config1']}\n", row["event"]
        else:
            assert row["event"] in refusal(row["event"])


def test_all_28_boxes_and_the_star():
    for box in [*range(28), "*", ""]:
        assert encoded(f"skx_unc_cha{box}::UNC_C_REQUESTS:WRITES:t=3") == (0x3000C50, 0)


@pytest.mark.parametrize("words, filter1", [
    ("IA_MISS:OPC0_DRD", 0x40433),  # Intel's three values
    ("IA_MISS:OPC0_DRD:loc", 0x40432),
    ("IA_MISS:OPC0_DRD:rem", 0x40431),
    ("IA_MISS:OPC0_DRD:OPC1_LLC_PF_DATA", 0x12D40433),
    ("IA_MISS:OPC0_CRD:OPC1_LLC_PF_CODE", 0x12CC0233),
    ("IA_MISS:loc=0", 0x39),
    ("IA_MISS:lmem=0", 0x2B),
    ("IA_MISS.nc.isoc", 0xC000003B),
    ("0x21:OPC0_DRD", 0x40433),
])
def test_tor_filters(words, filter1):
    assert encoded(f"{CHA}TOR_INSERTS:{words}") == (0x2135, filter1 << 32)


@pytest.mark.parametrize("event, rule", [
    (CHA + "CLOCKTICKS:e", "needs a threshold t of 1 or more"),
    (CHA + "CLOCKTICKS:t=256", "from 0 to 255"),
    (CHA + "CLOCKTICKS:t=1:t=2", "given twice"),
    (CHA + "CLOCKTICKS:e=2", "takes 0 or 1"),
    (CHA + "CLOCKTICKS:nc", "only to UNC_C_TOR_INSERTS and UNC_C_TOR_OCCUPANCY"),
    (CHA + "REQUESTS:OPC0_RFO", "opcodes apply only to"),
    (CHA + "CLOCKTICKS:u", "no privilege levels"),
    (CHA + "TOR_INSERTS", "needs a umask"),
    (CHA + "RXC_OCCUPANCY", "needs a umask"),
    (CHA + "TOR_INSERTS:IPQ:OPC0_RFO", "OPC0_RFO needs IRQ"),
    (CHA + "TOR_INSERTS:IRQ:OPC1_RD_CUR", "OPC1_RD_CUR needs PRQ"),
    (CHA + "TOR_INSERTS:IRQ:OPC0_RFO:OPC0_DRD", "a matcher holds one opcode"),
    (CHA + "TOR_INSERTS:IRQ:loc=0:rem=0", "nothing would match"),
    (CHA + "TOR_INSERTS:BOGUS", "no umask 'BOGUS'"),
    (CHA + "LLC_LOOKUP:STATE_CACHE_ANY:STATE_LLC_F", "STATE_CACHE_ANY cannot be combined"),
    (CHA + "LLC_LOOKUP:DATA_READ:WRITE", "would count nothing"),
    ("skx_unc_cha0::UNC_CHA_CLOCKTICKS", "spelled UNC_C_"),
    ("skx_unc_cha28::UNC_C_CLOCKTICKS", "skx_unc_cha0 to skx_unc_cha27"),
    ("skx::INST_RETIRED:BOGUS", "no umask or modifier 'BOGUS'"),
    ("skx::INST_RETIRED:ANY_P:c=256", "out of range"),
    ("nowhere::CYCLES", "no PMU nowhere"),
    ("cycles:x", "u (user), k (kernel)"),
    ("software/config", "end with a slash"),
    ("x" * 5000, "at most 1024"),
], ids=lambda text: text[-30:])
def test_a_refusal_names_the_rule(event, rule):
    assert rule in refusal(event)


def test_other_notations():
    assert encoded("page-faults") == encoded("FAULTS:u") == (2, 0)
    assert encoded("LLC-store-misses") == (0x10102, 0)
    assert encoded("r1b7") == (0x1B7, 0)
    assert encoded("skx::INST_RETIRED:ANY_P:c=2:i") == (0x28000C0, 0)
    assert encoded("skx_unc_imc*::UNC_M_CAS_COUNT:RD") == (0x304, 0)


def test_terms_follow_the_formats_in_sysfs():
    formats = {"event": "config:0-7,32-35", "edge": "config:18", "far": "config2:4-5"}
    sysfs = Sysfs().chas(2).pmu("cpu", 4, None, formats, {"retired": "event=0x1c0"})
    env = {"env": sysfs.environment}
    assert encoded("cpu/event=0xabc,edge/u", **env) == (0xA000400BC, 0)
    assert encoded("cpu/retired,far=3,config1=7/", **env) == (0x1000000C0, 7, 0x30)
    assert "does not fit its 12 bits" in refusal("cpu/event=0x1000/", **env)
    assert "its terms are edge, event, far" in refusal("cpu/umask=1/", **env)
    assert "no term or event" in refusal("cpu/..=1/", **env)
    assert "different kinds" in refusal("*/event=1/", **env)
    # The kernel's names for the bits agree with the encoder.
    terms = "event=0x35,umask=0x21,filter_opc0=0x202,filter_loc,filter_nm,filter_not_nm,filter_nc"
    assert encoded(f"uncore_cha/{terms}/", **env) == encoded(
        CHA + "TOR_INSERTS:IA_MISS:OPC0_DRD:loc:nc")


def test_lists_and_descriptions_cover_absent_pmus():
    nothing = {"env": Sysfs().environment}
    plain = {row["Event"]: row for row in listed(**nothing)}
    assert plain["page-faults"]["Kind"] == "software" and plain["cha-latency"]["Here"] == "no"
    assert not any(name.startswith("skx_unc_cha") for name in plain)
    for pattern, prefix in ("skx_unc_cha", ALL), ("SKX_UNC_CHA7", "skx_unc_cha7::"):
        names = [row["Event"] for row in listed(pattern)]
        assert len(set(names)) == len(names) == 99
        assert all(name.startswith(prefix) for name in names)

    kinds = {row["Event"].removeprefix(CHA + "TOR_INSERTS"): row["Kind"]
             for row in listed(CHA + "TOR_INSERTS")}
    assert kinds[":IA_MISS"] == kinds[":OPC1_DRD"] == "umask"
    assert {word for word, kind in kinds.items() if kind == "modifier"} == {
        ":e", ":i", ":t=N", ":loc", ":rem", ":lmem", ":rmem", ":nc", ":isoc"}
    assert "no Skylake-X CHA" in weft("events", "cha-latency", **nothing).stdout
    assert "nothing is called" in weft("events", "no-such-thing", status=1).stderr


def test_the_boxes_are_those_that_sysfs_lists():
    env = {"env": Sysfs().chas(12).environment}
    here = [row["PMU"] for row in listed("--pmus", "skx_unc_cha", **env) if row["Here"] == "yes"]
    assert here == [f"skx_unc_cha{box}::" for box in range(12)]
    rows = listed("--schedule", f"{ALL}CLOCKTICKS,skx_unc_cha3::UNC_C_REQUESTS", **env)
    assert [row["Boxes"] for row in rows] == ["12", "1"]


@pytest.mark.parametrize("events, turns, reason", [
    ("cha-latency", 1, ""),
    ("cha-bandwidth", 1, ""),
    (f"cha-latency,{ALL}LLC_LOOKUP", 1, ""),
    (f"cha-latency,{ALL}TOR_INSERTS:IRQ:MISS:OPC0_DRD,{ALL}REQUESTS", 1, ""),
    (f"cha-bandwidth,{ALL}CLOCKTICKS", 2, "four counters"),
    (f"{ALL}TOR_OCCUPANCY:IA,{ALL}RXC_OCCUPANCY:IRQ", 2, "counter 0"),
    ("cha-locality", 2, "share one filter"),
    (f"{ALL}LLC_LOOKUP:STATE_LLC_I,{ALL}LLC_LOOKUP:STATE_LLC_M", 2, "state filter"),
    (f"{CHA}TOR_OCCUPANCY:IA:loc,skx_unc_cha1::UNC_C_TOR_OCCUPANCY:IA:rem", 1, ""),
    ("cha-locality,cha-latency-local,cha-latency-remote", 2, "share one filter"),
], ids=range(10))
def test_events_take_turns_only_when_a_rule_demands_it(events, turns, reason):
    assert max(int(row["Turn"]) for row in listed("--schedule", events)) == turns
    said = weft("events", "--schedule", events).stdout
    assert reason in said and ("take turns" in said) == (turns > 1)
