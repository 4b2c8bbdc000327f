"""--gpu-metrics-devices on a stand-in for NVML, and the metrics of Nsight's exports."""

import csv
import io
import os

from cuda_support import holds, nvml_stand_in
from harness import sql, stats, weft
from planting import Planted
from recording import MS, REPORT, diagnostics, profile
from viewing import Viewer

UNTIL_READ = "sh", "-c", "touch running; until [ -e was-read ]; do sleep 0.02; done"
QUICK = "-s none --cpuctxsw none --gpu-metrics-frequency 100 --gpu-metrics-devices"


def with_nvml(**variables):
    folder = str(nvml_stand_in())
    return dict(os.environ, LD_LIBRARY_PATH=folder, STAND_IN_WAS_READ="was-read", **variables)


def averages(report, gpu, *flags):
    found = [row for row in stats(report, "gpu_metric_sum", *flags) if row["GPU"] == str(gpu)]
    return {row["Name"]: (float(row["Avg"]), row["Unit"]) for row in found}


def findings(report, *flags):
    said = weft("analyze", "-f", "csv", "--rule", "gpu_throttling", *flags, report).stdout
    return list(csv.DictReader(io.StringIO(said)))


def test_every_metric_reaches_the_summary_the_rule_and_a_lane():
    """The driver hangs in the end, which must not hold weft up."""
    profile(*UNTIL_READ, flags=f"{QUICK} all", env=with_nvml(STAND_IN_HANGS="1"))
    first, second = averages(REPORT, 0), averages(REPORT, 1)
    assert first.pop("NVLink RX")[0] > 0
    expected = {
        "GPU Utilization": (80, "%"),
        "Memory Utilization": (30, "%"),
        "Memory Used": (5000, "MB"),
        "Power": (250.5, "W"),
        "Power Limit": (700, "W"),
        "Temperature": (61, "C"),
        "SM Clock": (1980, "MHz"),
        "Memory Clock": (2619, "MHz"),
        "NVLink TX": (0, "MB/s"),
        "Throttled by Power Cap": (0, "%"),
        "Throttled by Temperature": (0, "%"),
        "Throttled by Power Brake": (0, "%"),
        "Throttled by Hardware": (0, "%"),
        "Held by Clock Setting": (0, "%"),
        "PCIe RX": (7, "MB/s"),
        "PCIe TX": (3, "MB/s"),
    }
    assert first == expected
    assert second["Power"] == (699.5, "W") and "NVLink RX" not in second
    (found,) = findings(REPORT)
    holds(found, **{"GPU": "1", "Cause": "power cap", "Of Busy Time (%)": "100.0"})

    with Viewer(REPORT) as viewer:
        lanes = viewer.outline()["lanes"]
        (clock, _) = (lane for (_, label), lane in lanes.items() if label == "SM Clock")
        time = sql(REPORT, "SELECT max(timestamp) FROM GPU_METRICS")[0][0]
        assert clock["unit"] == "Hz" and max(viewer.values(clock, time - MS, MS, 1)) == 1.98e9
    assert {label for _, label in lanes} > expected.keys()

    weft("merge", "-o", "merged", REPORT)
    assert averages("merged.sqlite", 1) == second


def test_gpus_are_chosen_by_number_or_as_cuda_sees_them():
    for choice in "1", "cuda-visible -e CUDA_VISIBLE_DEVICES=GPU-1234,7,0":
        said = profile("true", flags=f"{QUICK} {choice} -y 60", env=with_nvml()).stderr
        assert "GPU 1 has no metrics" in said and "GPU 0" not in said
    refused = profile("echo", "ran", flags=f"{QUICK} 0,7", env=with_nvml(), status=2)
    assert "1 (Stand-in GPU); not '7'" in refused.stderr and not refused.stdout


def test_without_a_driver_the_rest_is_recorded():
    played = profile("echo", "ran", flags=f"{QUICK} all", env=with_nvml(STAND_IN_NO_DRIVER="1"))
    assert played.stdout == "ran\n"
    assert "GPU metrics are not recorded: NVML did not start: Driver Not Loaded" in diagnostics()


def test_an_exports_clocks_are_in_hertz_and_show_throttling():
    """GPU 3 is idle at a low clock, busy at its peak, and then busy at three quarters of that."""
    gpu = 1 << 48 | 1 << 32 | 3
    names = "GPC Clock Frequency [MHz]", "GR Active [Throughput %]", "GR Active [Workloads]"
    peak = 2_400_000_000 - 2**32
    phases = [(300_000_000, 0)] * 20 + [(peak, 100)] * 60 + [(1_800_000_000, 90)] * 21
    with Planted() as report:
        for metric, name in enumerate(names):
            report.add("TARGET_INFO_GPU_METRICS", typeId=gpu, metricId=metric, metricName=name)
            for step, values in enumerate(phases):
                reading = dict(timestamp=step * MS, value=(*values, 7)[metric])
                report.add("GPU_METRICS", typeId=gpu, metricId=metric, **reading)
    (found,) = findings(report.path)
    holds(found, **{"Lost Time (ns)": str(5 * MS), "Throttled (ns)": str(20 * MS), "GPU": "3"})
    holds(found, **{"Of Busy Time (%)": "25.0", "Peak (MHz)": "2400", "Cause": "not recorded"})
    assert not findings(report.path, "--filter-time", "0/70ms")
    ((active,),) = sql(report.path, "SELECT avg(value) FROM GPU_METRICS WHERE metricId = 1")
    assert averages(report.path, 3)["GR Active"] == (round(active, 1), "%")
    assert averages(report.path, 3, "--filter-time", "30ms/40ms") == {
        "GPC Clock Frequency": (2400, "MHz"),
        "GR Active": (100, "%"),
        "GR Active [Workloads]": (7, ""),
    }
