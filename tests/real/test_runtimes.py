"""Programs in node, Java, Go and Rust. Each prints lines of "timer NAME MILLISECONDS"."""

import re


def timers(output, leading):
    """Checks that the planted part took most of the whole."""
    times = {name: float(time) for name, time in re.findall(r"timer (\w+) ([\d.]+)", output)}
    assert times[leading] > times["whole"] / 2, output
    return "its timer: " + ", ".join(f"{name} {time:.0f} ms" for name, time in times.items())


def plant_in_node(case):
    return timers(case.profile("node", "--perf-basic-prof", "checksum.js"), "checksum")


def test_node_main_thread(case):
    answer = case.why(plant_in_node)
    assert "checksum" in answer.first_on_path
    assert not answer.off_path


def plant_in_java(case):
    case.build("javac", "Ledger.java")
    return timers(case.profile(
        "java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit", "-XX:CompileCommand=dontinline,Ledger::*",
        # As weft advises: a method that Java only interprets has no name.
        "-Xcomp", "-XX:CompileCommand=compileonly,Ledger::*", "Ledger"), "audit")


def test_java_monitor(case):
    answer = case.why(plant_in_java)
    assert "Ledger.audit" in answer.first_on_path
    at_monitor = [line.text for line in answer.waits if "Ledger.post" in line.text]
    assert at_monitor and re.search("monitor|lock|mutex", at_monitor[0])
    assert "Ledger.audit" in at_monitor[0], "the holder's function is named"


def plant_in_go(case):
    case.build("go", "build", "stages.go")
    return timers(case.profile("./stages"), "turns")


def test_go_mutex_and_channel(case):
    """Goroutines wait inside Go's scheduler, so not knowing the first cause is right too."""
    answer = case.why(plant_in_go)
    assert re.search("not recorded|main.takeTurn", answer.first_on_path)
    assert "page fault" not in " ".join(answer.text.split())
    assert [line.text for line in answer.computing[:1]] == ["main.encode"]
    assert "main.encode" not in answer.off_path


def plant_in_rust(case):
    case.build("rustc", "-O", "-g", "stages.rs")
    return timers(case.profile("./stages"), "encode")


def test_rust_channel_and_mutex(case):
    answer = case.why(plant_in_rust)
    assert "stages::encode" in answer.first_on_path
    assert any("take_turn" in line.text and "sleep" in line.text for line in answer.path)
    assert any("take_turn" in line.text for line in answer.waits + answer.advice)
