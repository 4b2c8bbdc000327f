"""Source lines of recordings: the summaries, inlined frames, and annotated source."""

import hashlib
import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from flat_files import Binary, line_of, write
from harness import run, sql, stats, wait_until, weft
from outside_readers import pprof
from recording import REPORT, SOURCES, both_samplers, has_table, profile, profiling, program
from viewing import Viewer, in_browser

INLINED_LOOP, PLAIN_LOOP = line_of("lines.h", "inlined loop"), line_of("lines.c", "plain loop")
SECRET = "the key is 1234\n"


def build_in(folder):
    """The test program with sources of its own, which a test may change."""
    Path(folder).mkdir()
    for name in "lines.c", "lines.h":
        shutil.copy(SOURCES / name, folder)
    run("gcc", "-O2", "-g", "lines.c", "-o", "lines", cwd=folder)
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    profile(program("lines.c", "-g"), 300, cwd=folder)
    return folder / REPORT


@pytest.fixture
def project():
    """A folder of sources, and a report with 3 and 1 samples on the two loops."""
    folder = build_in("project")
    write("in", Binary(folder / "lines").module(("E", 1, {"with_inlined": 3, "plain": 1})))
    weft("import", "-o", REPORT, "in")
    return folder


def line_rows(report):
    return {(Path(row["File"]).name, int(row["Line"] or 0)): row
            for row in stats(report, "cpu_line_sum")}


def change(query, *parameters):
    with closing(sqlite3.connect(REPORT)) as db, db:
        db.execute(query, parameters)


@both_samplers
def test_samples_fall_on_the_planted_lines(sampler):
    profile(program("lines.c", "-g"), 400, sampler=sampler)
    rows = line_rows(REPORT)
    inlined, plain = rows["lines.h", INLINED_LOOP], rows["lines.c", PLAIN_LOOP]
    assert (inlined["Name"], plain["Name"], plain["Module"]) == ("innermost", "plain", "lines")
    assert float(inlined["Self (%)"]) == pytest.approx(75, abs=17)
    assert float(plain["Self (%)"]) == pytest.approx(25, abs=17)
    for source, comment in [("lines.h", "call of innermost"), ("lines.c", "call of middle"),
                            ("lines.c", "call of with_inlined")]:
        call = rows[source, line_of(source, comment)]
        assert int(call["Total Samples"]) >= int(inlined["Self Samples"])
        assert int(call["Self Samples"]) < int(plain["Self Samples"])


def test_the_summaries_agree_with_sql_and_each_other(recorded):
    expected = sql(recorded, """
        SELECT value, line, sum(weight) FROM WEFT_SAMPLES
        JOIN WEFT_STACKS s ON s.id = stackId JOIN WEFT_STACK_FRAMES p ON p.id = firstFrame
        JOIN WEFT_FRAME_LINES USING (frameId) JOIN StringIds f ON f.id = file
        WHERE inlineDepth = 0 AND value LIKE '%/lines._' GROUP BY 1, 2""")
    rows, files = line_rows(recorded), {row["File"]: row for row in stats(recorded, "cpu_file_sum")}
    for path, line, samples in expected:
        assert int(rows[Path(path).name, line]["Self Samples"]) == samples
        assert int(files[path]["Self Samples"]) == sum(n for p, _, n in expected if p == path)
    for name in "cpu_file_sum", "cpu_line_sum", "cpu_func_sum:inline":
        assert [(sum(int(row["Self Samples"]) for row in stats(recorded, name)),)] == sql(
            recorded, "SELECT sum(weight) FROM WEFT_SAMPLES")
    assert stats(recorded, "cpu_func_sum")[0]["Name"] == "with_inlined"
    assert stats(recorded, "cpu_func_sum:inline")[0]["Name"] == "innermost"
    assert stats(recorded, "cpu_line_sum", "--filter-time", "1000s/") == []


def test_stack_formats_show_inlined_functions(recorded):
    def export(kind, *flags):
        return weft("export", "-t", kind, "-o", "-", *flags, recorded).stdout

    assert ";main;with_inlined;middle;innermost " in export("folded")
    assert "middle" not in export("folded", "--inline", "false")
    assert "<title>innermost (inlined)\n" in export("flamegraph")
    assert "<title>with_inlined\n" in export("flamegraph")
    weft("export", "-o", "out.pb.gz", recorded)
    assert re.search(rf"innermost \S+/lines.h:{INLINED_LOOP} \(inline\)",
                     pprof("out.pb.gz", "-top", "-lines"))
    assert re.search(rf"\dms +{PLAIN_LOOP}: +SPIN", pprof("out.pb.gz", "-list", "^plain$"))


def test_the_viewer_has_inlined_frames_and_lines(recorded):
    with Viewer(recorded) as viewer:
        tree = viewer.get("calltree")
        path = [tree["functions"][node[1]] for node in tree["nodes"]]
        at = [function["name"] for function in path].index("with_inlined")
        assert [(f["name"], f.get("inlined"), f["line"]) for f in path[at:at + 3]] == [
            ("with_inlined", None, line_of("lines.c", "call of middle")),
            ("middle", True, line_of("lines.h", "call of innermost")),
            ("innermost", True, INLINED_LOOP)]

        backtrace = viewer.get("details", **viewer.find("usleep"))["backtrace"]
        assert [f["line"] for f in backtrace if f["name"] == "main"] == [
            line_of("lines.c", "call of usleep")]

        listing = viewer.get("source", file=f"{SOURCES}/lines.c")["listing"]
        assert [line[3] for line in listing["lines"] if line[0]] == (
            SOURCES / "lines.c").read_text().splitlines()
        assert viewer.get("source", **{"from": 10**12})["listing"] is None


@pytest.mark.heavy
def test_the_source_panel_in_a_browser(recorded):
    with Viewer(recorded) as viewer:
        in_browser("source.js", viewer.url)


def test_merged_reports_keep_their_lines(recorded):
    profile(program("lines.c", "-g", "-O1"), 100)
    weft("merge", "-o", "both", recorded, REPORT)
    samples = [sum(int(row["Self Samples"]) for row in stats(report, "cpu_line_sum")
                   if row["Line"] == str(PLAIN_LOOP) and row["Name"] == "plain")
               for report in (recorded, REPORT, "both.sqlite")]
    assert samples[0] + samples[1] == samples[2] > 0
    assert "plain loop" in weft("annotate", "both.sqlite").stdout


def test_a_report_needs_neither_binary_nor_source_where_it_goes():
    folder = build_in("project")
    profile(folder / "lines", 100, flags="--source-lines embed")
    before = stats(REPORT, "cpu_line_sum"), weft("annotate", REPORT).stdout
    shutil.rmtree(folder)
    assert (stats(REPORT, "cpu_line_sum"), weft("annotate", REPORT).stdout) == before
    assert "/* inlined loop */" in before[1]


def test_source_text_is_stored_only_on_request(recorded):
    digest = hashlib.sha256((SOURCES / "lines.c").read_bytes()).hexdigest()
    assert (digest, None) in sql(recorded, "SELECT sha256, text FROM WEFT_SOURCE_FILES")
    assert b"plain loop" not in recorded.read_bytes()


def test_without_lines_it_says_how_to_get_them():
    profile(program("lines.c", "-g"), 30, flags="--source-lines false")
    assert not has_table("WEFT_FRAME_LINES")
    assert "with -g" in weft("stats", "-r", "cpu_line_sum", REPORT).stdout
    assert "with -g" in weft("annotate", REPORT, status=1).stderr


def shifted_build():
    """The same program under another build id, with all lines of lines.c 1000 further down."""
    Path("shifted.c").write_text("\n" * 1000 + (SOURCES / "lines.c").read_text())
    run("gcc", "-O2", "-g", f"-I{SOURCES}", "shifted.c", "-o", "shifted")
    return "shifted"


def test_a_binary_that_is_replaced_during_the_run_keeps_its_own_lines():
    shutil.copy(program("lines.c", "-g"), "app")
    profile("sh", "-c", f"./app 200; mv {shifted_build()} app; ./app 200")
    rows = line_rows(REPORT)
    for place in ("lines.c", PLAIN_LOOP), ("shifted.c", PLAIN_LOOP + 1000):
        assert float(rows[place]["Self (%)"]) == pytest.approx(12.5, abs=10)


def test_recovering_never_reads_a_rebuilt_binary():
    shutil.copy(program("lines.c", "-g"), "app")

    def the_journal_has_lines():
        shutil.copy("run.weft-journal", "copy.weft-journal")
        recovered = weft("recover", "-f", "true", "copy", status=None).returncode == 0
        return recovered and "lines.c" in {name for name, _ in line_rows("copy.sqlite")}

    with profiling("./app", 60000) as recorder:
        wait_until(lambda: Path("run.weft-journal").exists() and the_journal_has_lines())
        os.killpg(recorder.pid, signal.SIGKILL)
    os.replace(shifted_build(), "app")
    weft("recover", "run")
    files = {name for name, _ in line_rows(REPORT)}
    assert "lines.c" in files and "shifted.c" not in files


@pytest.mark.heavy
def test_debug_information_that_never_arrives_does_not_cost_the_report():
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", SOURCES / "lines.c")
    run("gcc", "lines.o", "-o", "lines")
    Path("lines.dwo").unlink()
    os.mkfifo("lines.dwo")
    assert "have no source lines" in profile("./lines", 50).stderr
    assert stats(REPORT, "cpu_func_sum")[0]["Name"] == "with_inlined"


def listing(*arguments):
    """The output of weft annotate, and its lines as (self, total, text) by number."""
    output = weft("annotate", REPORT, *arguments).stdout
    rows = re.findall(r"^([ \d.%]{8})([ \d.%]{8})([ \d]{6}\d)(?:  (.*))?$", output, re.M)
    return output, {int(number): (a.strip(), b.strip(), text) for a, b, number, text in rows}


def test_annotated_source(project):
    source = (project / "lines.c").read_text().splitlines()
    output, rows = listing("lines.c", "-C", 1)
    assert output.startswith(f"{project}/lines.c: 25.0% of E, 100.0% with")
    call = line_of("lines.c", "call of middle")
    assert rows == {number: (own, total, source[number - 1]) for number, own, total in [
        (call - 1, "", ""), (call, "", "75.0%"), (call + 1, "", ""),
        (PLAIN_LOOP - 1, "", ""), (PLAIN_LOOP, "25.0%", "25.0%"), (PLAIN_LOOP + 1, "", "")]}
    assert "  ...\n" in output

    assert [text for _, _, text in listing("*.c", "--whole")[1].values()] == source
    assert listing("plain", "-C", 0, "--counts")[1] == {
        PLAIN_LOOP: ("1", "1", source[PLAIN_LOOP - 1])}
    assert "plain loop" not in listing("--min-percent", 30, "-C", 0)[0]
    assert listing("./project/lines.h")[0] == listing("lines.h")[0]
    assert "no sampled line" in weft("annotate", REPORT, "ines.c", status=1).stderr


def test_a_cpp_function_is_named_without_scope_or_parameters():
    Path("a.cpp").write_text("""namespace n { template <int> int run(int x) { return x; } }
        struct run {}; int rerun(run) { return 2; }
        int main() { return n::run<1>(0) + rerun({}); }""")
    run("g++", "-g", "a.cpp", "-o", "a")
    samples = {r"_Z5rerun3run": 1, r"_ZN1n3run\w+": 1}
    weft("import", "-o", REPORT, write("in", Binary("a").module(("E", 1, samples))))
    for name, lines in ("run", [1]), ("n::run", [1]), ("rerun", [2]), ("*run*", [1, 2]):
        assert list(listing(name, "-C", 0)[1]) == lines


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_odd_text_keeps_its_lines_and_stays_text(ending):
    lines = [b"\xef\xbb\xbf/* \x1b[2J caf\xe9 */", b"", b"int f(int x) {\treturn x + 1; }",
             b"/* " + b"long " * 9000 + b"*/ int main(void) { return 0; }"]
    Path("odd.c").write_bytes(ending.join(lines))
    run("gcc", "-g", "odd.c", "-o", "odd")
    weft("import", "-o", REPORT, write("in", Binary("odd").module(("E", 1, {"f": 1}))))
    rows = listing()[1]
    assert [rows[number] for number in (1, 2, 3)] == [
        ("", "", "/* \\x1b[2J caf\\xe9 */"), ("", "", ""),
        ("100.0%", "100.0%", "int f(int x) {  return x + 1; }")]
    assert len(rows) == 4 and len(rows[4][2]) == 1000


def test_a_source_that_has_changed_is_not_shown(project):
    shutil.copytree(project, "kept/deep")
    (project / "lines.c").write_text("\n" + (project / "lines.c").read_text())
    assert "lines.c: 25.0% of E, 100.0% with what it inlines\n  It has changed" in listing()[0]
    assert listing("lines.c")[1][PLAIN_LOOP] == ("25.0%", "25.0%", "[in plain]")
    assert "plain loop" not in listing("--source-dir", project)[0]
    assert "plain loop" in listing("lines.c", "--source-dir", "kept/deep")[1][PLAIN_LOOP][2]
    assert "not a folder" in weft("annotate", "--source-dir", "no", REPORT, status=2).stderr


def test_sources_are_found_beside_a_report_that_has_moved(project):
    Path("elsewhere").mkdir()
    shutil.move(project, "elsewhere")
    assert "It is not here" in listing()[0]
    shutil.move(REPORT, "elsewhere")
    assert "plain loop" in weft("annotate", f"elsewhere/{REPORT}").stdout


def test_a_source_saved_after_the_build_is_flagged():
    folder = build_in("project")
    os.utime(folder / "lines.h", (time.time() + 60,) * 2)
    profile(folder / "lines", 50)
    assert "saved after the program was built" in listing("lines.h")[0]
    assert "saved after" not in listing("lines.c")[0]


def shown(*flags):
    """All that the terminal and the viewer would show of the file that lines.h has become."""
    with Viewer(REPORT, ("--no-browser", *flags)) as viewer:
        return str(viewer.get("source")), listing("*", *flags)[0]


def rename_header(path):
    change("UPDATE StringIds SET value = ? WHERE id = (SELECT file FROM WEFT_FRAME_LINES "
           "WHERE line = ?)", str(path), INLINED_LOOP)


def test_a_report_cannot_name_a_file_into_view(project):
    for name in "secret", "given/.ssh/key", "given/sub/public.h":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(SECRET * 50)
    Path("given/sub/link.h").symlink_to(Path("secret").resolve())
    os.mkfifo("given/sub/pipe.h")
    names = [Path("secret").resolve(), "secret", "../secret", "sub/../../secret", "sub/link.h",
             ".ssh/key", "sub/pipe.h", "sub"]
    for name in names[:2]:
        rename_header(name)
        assert "1234" not in "".join(shown("--source-dir", "."))
    change("DELETE FROM WEFT_SOURCE_FILES")
    for name in names:
        rename_header(name)
        assert "1234" not in "".join(shown("--source-dir", "given")), name

    rename_header("/far/sub/public.h")
    assert "1234" not in "".join(shown())
    assert all("1234" in text and "no digest" in text for text in shown("--source-dir", "given"))


def test_a_request_cannot_name_a_file_into_view(project):
    (project / "secret.c").write_text(SECRET)
    with Viewer(REPORT, ("--no-browser", "--source-dir", project)) as viewer:
        for name in project / "secret.c", "secret.c", f"{project}/lines.c/../secret.c":
            assert viewer.get("source", file=name)["listing"]["path"] == f"{project}/lines.h"
        assert viewer.request(f"/api/source?file={project}/lines.c").status == 403
