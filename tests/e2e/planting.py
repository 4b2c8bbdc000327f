"""Reports written row by row, so that a test knows every answer in advance."""

import functools
import sqlite3

from harness import BUILD, run

US, MS = 1000, 1000000
PID = 100
# Quotes, markup, control codes, a formula, and bytes that are not UTF-8 or not XML.
HOSTILE = b'=a"b\';</title><script>]]>&\n\x1b[2J\xff\xef\xbf\xbf'


def thread(tid, pid=PID, host=1):
    return host << 48 | pid << 24 | tid


def process(pid=PID, host=1):
    return thread(0, pid, host)


@functools.cache
def schema():
    return run(BUILD / "tools" / "describe_schema", "--sql").stdout


class Planted:
    """A report with weft's tables. A required column that a row leaves out gets 0."""

    def __init__(self, path="planted.sqlite"):
        self.path = path
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(f"PRAGMA synchronous = OFF; BEGIN; {schema()}")
        # As in Nsight's files, stacks go straight into the callchain tables.
        self.db.execute("DROP TABLE WEFT_STACKS")
        self.strings = {}
        self.last_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.db.commit()
        self.db.close()

    def add(self, table, **row):
        for _, name, _, required, _, is_key in self.db.execute(f"PRAGMA table_info({table})"):
            if required and not is_key:
                row.setdefault(name, 0)
        marks = ["CAST(? AS TEXT)" if isinstance(each, bytes) else "?" for each in row.values()]
        self.db.execute(
            f"INSERT INTO {table} ({','.join(row)}) VALUES ({','.join(marks)})", list(row.values())
        )

    def new_id(self):
        self.last_id += 1
        return self.last_id

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = self.new_id()
            self.add("StringIds", id=self.strings[text], value=text)
        return self.strings[text]

    def name_thread(self, name, who):
        self.add("ThreadNames", nameId=self.string(name), globalTid=who)

    def callchain(self, table, stack):
        """`stack` lists functions from the outermost; one of libc's is written "libc:NAME"."""
        chain = self.new_id()
        for depth, function in enumerate(reversed(stack)):
            module = "/opt/app/solver"
            if isinstance(function, str) and function.startswith("libc:"):
                module, function = "/lib/libc.so.6", function.removeprefix("libc:")
            self.add(table, id=chain, stackDepth=depth, symbol=self.string(function),
                     module=self.string(module))
        return chain

    def samples(self, count, stack, start=0, who=thread(1)):
        for i in range(count):
            sample = self.callchain("SAMPLING_CALLCHAINS", stack)
            self.add("COMPOSITE_EVENTS", id=sample, start=start + i * MS, globalTid=who,
                     cpuCycles=1)

    def os_call(self, name, start, end, who=thread(1), stack=(), **more):
        chain = self.callchain("OSRT_CALLCHAINS", stack) if stack else 0
        self.add("OSRT_API", start=start, end=end, eventClass=27, globalTid=who,
                 nameId=self.string(name), callchainId=chain, **more)

    def range(self, name, start, end, who=thread(1), eventType=59, **more):
        self.add("NVTX_EVENTS", text=name, start=start, end=end, globalTid=who,
                 eventType=eventType, **more)

    def switch(self, time, state, who=thread(1)):
        """`state` is "in", or why the thread left the CPU."""
        why = {"in": 0, "unknown": 0, "preempted": 1, "ended": 5, "blocked": 7}[state]
        self.add("SCHED_EVENTS", start=time, isSchedIn=state == "in", threadState=why,
                 globalTid=who)

    def cuda_call(self, name, start, end, who=thread(1), correlation=None):
        correlation = correlation or self.new_id()
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start=start, end=end, globalTid=who,
                 correlationId=correlation, nameId=self.string(name))
        return correlation

    def gpu_work(self, kind, start, end, call=None, **more):
        row = {"globalPid": process(), "contextId": 1, "streamId": 7, **more}
        self.add(f"CUPTI_ACTIVITY_KIND_{kind}", start=start, end=end, correlationId=call, **row)

    def kernel(self, name, start, end, call=None, **more):
        self.gpu_work("KERNEL", start, end, call, shortName=self.string(name),
                      demangledName=self.string(f"void {name}()"), **more)
