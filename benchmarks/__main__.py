"""`python -m benchmarks`."""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from benchmarks.suites import SUITES, Row, run


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"by default, all of {', '.join(SUITES)}")
    parser.add_argument("--quick", action="store_true", help="small cases, to see that it runs")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {min(unknown)}; choose from {', '.join(SUITES)}")
    results = []
    for name in arguments.suites or SUITES:
        # A process each, so that no suite inherits another's memory, threads or programs.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            try:
                device, rows = process.submit(run, name, arguments.quick).result()
            except OSError as error:
                parser.exit(2, f"Error: {error}\n")
        machine = f"{device}, {os.cpu_count()} cores"
        results += [{"suite": name} | row for row in rows]
        if not arguments.json:
            suite = import_module(f"benchmarks.{name}")
            print(f"{suite.__doc__}\nfloat32, {machine}\n\n{_table(rows, suite.COLUMNS)}\n")
    if arguments.json:
        print(json.dumps({"machine": machine, "results": results}, indent=2))


def _column(rows: list[Row], name: str, form: str) -> list[str]:
    """The heading, the rule and the cells of one column, all of one width."""
    heading = name.replace("_", " ")
    cells = ["" if row.get(name) is None else format(row[name], form) for row in rows]
    width = max(len(text) for text in [heading, *cells])
    return [text.rjust(width) for text in [heading, "-" * width, *cells]]


def _table(rows: list[Row], formats: dict[str, str]) -> str:
    columns = [_column(rows, name, form) for name, form in ({"case": ""} | formats).items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


if __name__ == "__main__":
    main()
