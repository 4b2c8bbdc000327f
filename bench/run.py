"""run.py [NAME...]: run bench_NAME.py, or all of them, and print a Markdown table.

Each module has `figures()`, which yields Figures and runs in a scratch folder.
"""

import importlib
import os
import sys
import tempfile

from measure import ROOT


def main() -> None:
    found = sorted(path.stem.removeprefix("bench_") for path in ROOT.glob("bench/bench_*.py"))
    print("| Work | Result | Target | |\n|---|---|---|---|")
    for name in sys.argv[1:] or found:
        with tempfile.TemporaryDirectory(prefix="weft-bench-") as scratch:
            os.chdir(scratch)
            for figure in importlib.import_module(f"bench_{name}").figures():
                verdict = {True: "met", False: "**missed**", None: ""}[figure.met]
                print(f"| {figure.work} | {figure.result} | {figure.target} | {verdict} |")
                sys.stdout.flush()


if __name__ == "__main__":
    main()
