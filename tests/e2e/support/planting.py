"""The events of an imagined program, so that a test knows every answer in advance."""

from stats_support import MadeReport, weft_ddl

US, MS = 1000, 1000000
PID = 100
# Quotes, markup, control codes, a formula, and bytes that are not UTF-8 or not XML.
HOSTILE = b'=a"b\';</title><script>]]>&\n\x1b[2J\xff\xef\xbf\xbf'


def thread(tid, pid=PID, host=1):
    return host << 48 | pid << 24 | tid


def process(pid=PID, host=1):
    return thread(0, pid, host)


class Planted(MadeReport):
    """It is saved when its `with` block ends."""

    def __init__(self):
        # As in Nsight's files, stacks go straight into the callchain tables.
        super().__init__(weft_ddl() + "; DROP TABLE WEFT_STACKS", "planted.sqlite")
        self.last_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.save()

    def new_id(self):
        self.last_id += 1
        return self.last_id

    def name_thread(self, name, who):
        self.add("ThreadNames", nameId=name, globalTid=who)

    def callchain(self, table, stack):
        """`stack` lists functions from the outermost; one of libc's is written "libc:NAME"."""
        chain = self.new_id()
        for depth, function in enumerate(reversed(stack)):
            module = "/opt/app/solver"
            if isinstance(function, str) and function.startswith("libc:"):
                module, function = "/lib/libc.so.6", function.removeprefix("libc:")
            self.add(table, id=chain, stackDepth=depth, symbol=function,
                     module=module)
        return chain

    def samples(self, count, stack, start=0, who=thread(1)):
        for i in range(count):
            sample = self.callchain("SAMPLING_CALLCHAINS", stack)
            self.add("COMPOSITE_EVENTS", id=sample, start=start + i * MS, globalTid=who,
                     cpuCycles=1)

    def os_call(self, name, start, end, who=thread(1), stack=(), **more):
        chain = self.callchain("OSRT_CALLCHAINS", stack) if stack else 0
        self.add("OSRT_API", start=start, end=end, eventClass=27, globalTid=who,
                 nameId=name, callchainId=chain, **more)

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
                 correlationId=correlation, nameId=name)
        return correlation

    def gpu_work(self, kind, start, end, call=None, **more):
        row = {"globalPid": process(), "contextId": 1, "streamId": 7, **more}
        self.add(f"CUPTI_ACTIVITY_KIND_{kind}", start=start, end=end, correlationId=call, **row)

    def kernel(self, name, start, end, call=None, **more):
        self.gpu_work("KERNEL", start, end, call, shortName=name,
                      demangledName=f"void {name}()", **more)


def two_streams():
    """`last` waits for `first` in another stream. `side` is longer, and nothing waits for it."""
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.range("prepare", 0, 10 * MS)
        report.switch(0, "in")
        launches = [report.cuda_call("cudaLaunchKernel_v7000", (10 + i) * MS, (11 + i) * MS)
                    for i in range(3)]
        report.kernel("first", 11 * MS + 5 * US, 40 * MS, launches[0], streamId=1)
        report.kernel("side", 12 * MS, 99 * MS, launches[1], streamId=2)
        report.kernel("last", 40 * MS + 3 * US, 90 * MS, launches[2], streamId=3)
        wait = report.cuda_call("cudaStreamSynchronize_v3020", 13 * MS, 90 * MS + 7 * US)
        report.gpu_work("SYNCHRONIZATION", 13 * MS, 90 * MS, wait, streamId=3, syncType=3)
        report.switch(100 * MS, "ended")
    return report.path
