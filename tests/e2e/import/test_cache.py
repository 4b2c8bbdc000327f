"""Readers take packed reports and other tools' files, and no state of the cache changes that."""

import gzip
import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from harness import WEFT, run, stats, weft

CACHE = Path("home/weft")


@pytest.fixture(autouse=True)
def own_cache(scratch_folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE.parent.resolve()))


def write_trace(name="t.json", microseconds=5):
    event = {"ph": "X", "name": "work", "pid": 1, "tid": 1, "ts": 0, "dur": microseconds}
    Path(name).write_text(json.dumps([event]))


def total(name="t.json"):
    return int(stats(name, "nvtx_sum")[0]["Total Time (ns)"])


def entries():
    return [path for path in CACHE.glob("*") if not path.suffix]


def test_an_entry_is_private_and_is_used_again():
    write_trace()
    assert total() == 5000
    (entry,) = entries()
    inode = entry.stat().st_ino
    assert total() == 5000 and entry.stat().st_ino == inode
    assert stat.S_IMODE(CACHE.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in CACHE.iterdir()} == {0o600}
    assert sorted(os.listdir()) == ["home", "t.json"]
    assert str(Path("t.json").resolve()) in weft("cache").stdout
    (CACHE / "notes").write_text("not weft's")
    assert "for 0 files" in weft("cache", "clear").stdout
    assert os.listdir(CACHE) == ["notes"]
    weft("cache", "wipe", status=2)


def test_a_file_that_changes_is_read_again_though_it_keeps_its_size_and_time():
    for microseconds in range(1, 5):
        write_trace(microseconds=microseconds)
        os.utime("t.json", (0, 0))
        assert total() == microseconds * 1000
    assert len(entries()) == 1
    os.remove("t.json")
    assert "for 0 files" in weft("cache").stdout and not os.listdir(CACHE)


@pytest.mark.parametrize("damage", [
    lambda entry: entry.write_bytes(entry.read_bytes().replace(b"work", b"fake")),
    lambda entry: entry.write_bytes(entry.read_bytes()[:4096]),
    lambda entry: entry.unlink(),
    lambda entry: entry.with_suffix(".record").write_bytes(b""),
    lambda entry: (entry.unlink(), os.mkfifo(entry)),
])
def test_a_damaged_entry_changes_nothing(damage):
    write_trace()
    before = stats("t.json", "nvtx_sum")
    damage(entries()[0])
    assert stats("t.json", "nvtx_sum") == before


def test_many_commands_at_once():
    write_trace()
    command = [WEFT, "stats", "-f", "csv", "-r", "nvtx_sum", "t.json"]
    readers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(6)]
    answers = {reader.communicate()[0] for reader in readers}
    assert len(answers) == 1 and b",5000," in answers.pop() and len(entries()) == 1


@pytest.mark.parametrize("options", ["size=4k", "ro"])
def test_a_cache_that_is_full_or_read_only(options):
    write_trace()
    os.mkdir("home")
    script = f'mount -t tmpfs -o {options} none home && exec "$@"'
    answer = run("unshare", "-rm", "sh", "-c", script, "sh", WEFT, "stats", "-f", "csv", "-r",
                 "nvtx_sum", "t.json")
    assert ",5000," in answer.stdout


def test_the_folder_of_another_user_is_not_used():
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    write_trace()
    CACHE.mkdir(parents=True)
    os.chown(CACHE, 65534, 65534)
    assert total() == 5000 and not entries()
    assert "not a folder of your own" in weft("cache", status=1).stderr


def test_the_least_recently_used_go_first(monkeypatch):
    monkeypatch.setenv("WEFT_CACHE_MB", "5")
    for name in "abc":
        events = [{"ph": "i", "name": f"{i:0>1900}", "ts": i} for i in range(900)]
        Path(name).write_text(json.dumps(events))
    for name in "abac":
        stats(name, "nvtx_sum")
    assert [line[-1] for line in weft("cache").stdout.splitlines() if " MB  " in line] == [
        "c", "a"]


def test_a_packed_report_reads_as_the_plain_one():
    write_trace()
    weft("import", "-o", "run", "t.json")
    plain = Path("run.sqlite").read_bytes()
    Path("two.sqlite.gz").write_bytes(gzip.compress(plain[:999]) + gzip.compress(plain[999:]))
    run("zstd", "-q", "run.sqlite", "t.json")
    assert total("two.sqlite.gz") == total("run.sqlite.zst") == total("t.json.zst") == 5000

    packed = Path("run.sqlite.zst").read_bytes()
    Path("cut.zst").write_bytes(gzip.compress(plain)[:-40])
    assert "is truncated" in weft("stats", "cut.zst", status=1).stderr
    Path("bad.zst").write_bytes(packed[:-4] + b"oops")
    assert "zstd data is damaged near offset" in weft("stats", "bad.zst", status=1).stderr


def test_a_folder_is_one_job_but_repeated_runs_to_diff():
    os.mkdir("job")
    Path("job/notes.txt").write_text("not a trace")
    write_trace("job/0.json", 1)
    write_trace("job/1.json", 2)
    assert total("job") == 3000
    write_trace("job/1.json", 4)
    assert total("job") == 5000
    Path("job/2.json").touch()
    for _ in "converted", "cached":
        said = weft("stats", "job").stderr
        assert "job/2.json is left out" in said and "notes.txt" not in said
    write_trace("job/2.json", 8)
    assert total("job") == 13000
    weft("import", "-o", "all", "job")
    assert total("all") == 13000
    shutil.copytree("job", "again")
    assert "3 runs" in weft("diff", "job", "again").stdout
