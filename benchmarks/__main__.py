"""`python -m benchmarks`."""

import argparse
import json
import os

import jax

from benchmarks import response


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=response.__doc__)
    parser.add_argument("--quick", action="store_true", help="two small cases, to see that it runs")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    arguments = parser.parse_args()
    rows, repeats = (10_000, 3) if arguments.quick else (1_000_000, 21)
    machine = f"jax {jax.__version__}, {jax.devices()[0].device_kind}, {os.cpu_count()} cores"
    results = response.run(rows, repeats, quick=arguments.quick)
    if arguments.json:
        print(json.dumps({"machine": machine, "results": list(results)}, indent=2))
        return
    print(f"Linear response, {rows:,} x {response.FEATURES}, float32 ({machine})")
    print(f"{'case':30}{'time':>10}{'floor':>10}{'ratio':>8}{'compile':>10}{'moved':>8}")
    line = "{case:30}{seconds:8.3f} s{floor_seconds:8.3f} s{ratio:8.2f}{compile_seconds:8.1f} s"
    for result in results:
        print((line + "{moved:8.0%}").format(**result), flush=True)


if __name__ == "__main__":
    main()
