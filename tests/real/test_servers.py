"""Servers under load. Each recording holds the server and its clients, on private sockets.

Loads are a number of requests: the critical path of a timed load would be its timer.
"""

import re
import shutil
from collections import Counter

import pytest


def serving(server, is_ready, load, stop="TERM"):
    return ["sh", "serve.sh", server, is_ready, load, stop]


def skip_unless_syncs_lead(share, source):
    if share < 0.2:
        pytest.skip(f"syncs took {share:.0%} by {source}; set TMPDIR to a folder on a slower disk")


def new_database(case):
    """Returns a function from a load to the command that serves it."""
    programs = case.unpack("postgresql-15") / "usr/lib/postgresql/15/bin"
    case.run(programs / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "weft", "data")
    case.run("sh", "-c", f"{programs}/postgres --single -F -D data postgres <tables.sql")
    server = (f"{programs}/postgres -D data -k {case.folder} -c listen_addresses= "
              "-c track_wal_io_timing=on -c shared_buffers=16MB")
    client = [f"PGHOST={case.folder}", "PGUSER=weft", "PGDATABASE=postgres",
              f"PATH={programs}:/usr/lib/postgresql/15/bin:/usr/bin:/bin"]
    return lambda load: ["env", *client, *serving(server, "pg_isready -q", load, "INT")]


def plant_hot_row(case):
    serve = new_database(case)
    load = "pgbench -n -c 6 -t 50 -f hot_row.sql"
    case.run(*serve(f"psql -At -f activity.sql >activity & {load}; kill $!"))
    events = Counter(case.read("activity").split())
    locks = events["Lock:transactionid"] + events["Lock:tuple"]
    assert locks > events.total() / 2, events
    case.profile(*serve(load))
    return f"pg_stat_activity: {locks / events.total():.0%} of samples wait for the row's lock"


def test_postgres_hot_row(case):
    assert "ProcSleep" in case.why(plant_hot_row).first_wait


def plant_wal_syncs(case):
    output = case.profile(*new_database(case)(
        "pgbench -n -M prepared -t 3000 -f small_commit.sql && "
        "psql -Atc \"SELECT 'synced for ' || wal_sync_time FROM pg_stat_wal\""))
    load_ms = 1000 * 3000 / float(re.search(r"tps = ([\d.]+)", output)[1])
    share = float(re.search(r"synced for ([\d.]+)", output)[1]) / load_ms
    skip_unless_syncs_lead(share, "pg_stat_wal")
    return f"pg_stat_wal: syncs take {share:.0%} of the load"


def test_postgres_wal_syncs(case):
    answer = case.why(plant_wal_syncs)
    assert "fdatasync" in answer.first_on_path
    assert "pg_wal" in answer.text, "a wait names the file that it was for"


def plant_append_fsync(case):
    """strace would not do here: it adds as much to every quick call as a fast disk takes."""
    def serve(syncs):
        server = "redis-server --port 0 --unixsocket socket --save '' --appendonly yes"
        return serving(f"{server} --appendfsync {syncs}", "redis-cli -s socket ping",
                       "redis-benchmark -s socket -q -t set -c 4 -n 4000")

    def rate(syncs):
        output = case.run(*serve(syncs))
        shutil.rmtree(case.folder / "appendonlydir")
        return float(re.search(r"([\d.]+) requests per second", output)[1])

    share = 1 - rate("always") / rate("no")
    skip_unless_syncs_lead(share, "redis-benchmark")
    case.profile(*serve("always"))
    return f"redis-benchmark: the load takes {share:.0%} less time without the syncs"


def test_redis_append_fsync(case):
    answer = case.why(plant_append_fsync)
    assert "fdatasync" in answer.first_on_path
    assert "appendonly" in answer.text, "a wait names the file that it was for"


def nginx(case, load):
    server = case.unpack("nginx") / "usr/sbin/nginx"
    return serving(f"{server} -p . -c nginx.conf -e stderr", "test -S socket", load, "QUIT")


def fetch(path, count, flags=""):
    return (f"curl -f --no-progress-meter --noproxy '*' --unix-socket socket --parallel "
            f"--parallel-max 4 {flags} 'http://localhost/{path}?[1-{count}]' >/dev/null")


def plant_slow_upstream(case):
    case.build("cc", "-O1", "-g", "upstream.c", "-o", "upstream")
    inner = " ".join(f'"{word}"' for word in nginx(case, fetch("upstream", 100)))
    case.profile(*serving("./upstream", "test -s upstream.conf", inner))
    times = [float(word) for word in case.read("times").split()]
    whole, upstream = sum(times[::2]), sum(times[1::2])
    assert upstream > 0.8 * whole
    return f"its log: the upstream takes {upstream / whole:.0%} of the requests' time"


def test_nginx_slow_upstream(case):
    assert "render_page" in case.why(plant_slow_upstream).first_on_path


def plant_gzip(case):
    (case.folder / "page.html").write_text("".join(f"<td>{i * i % 9973}" for i in range(40000)))
    timing = "-w '%{stderr}took %{time_total} '"
    outputs = (case.run(*nginx(case, fetch("page.html", 30, timing))),
               case.profile(*nginx(case, fetch("page.html", 30,
                                               f"{timing} -H 'Accept-Encoding: gzip'"))))
    plain, packed = (sum(map(float, re.findall(r"took ([\d.]+)", text))) for text in outputs)
    assert packed > 3 * plain
    return f"curl's timer: requests take {packed:.2f} s with gzip, and {plain:.2f} s without"


def test_nginx_gzip(case):
    assert re.search("deflate|libz|gzip", case.why(plant_gzip).first_on_path)
