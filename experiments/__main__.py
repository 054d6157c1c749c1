"""`python -m experiments NAME`."""

import argparse
import json
from pathlib import Path

import numpy as np

from experiments import defence, networks

EXPERIMENTS = {"defence": defence, "networks": networks}


def _cell(value: object) -> str:
    if not isinstance(value, list):
        return str(value)
    spread = f" ± {100 * np.std(value, ddof=1):.1f}" if len(value) > 1 else ""
    return f"{100 * np.mean(value):.2f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments")
    parser.add_argument("name", choices=["list", "all", *EXPERIMENTS])
    parser.add_argument("--quick", action="store_true", help="one case and one seed")
    parser.add_argument("--out", type=Path, default=Path("results"), help="where numbers go")
    arguments = parser.parse_args()
    for name, experiment in EXPERIMENTS.items():
        if arguments.name == "list":
            print(f"{name}: {experiment.__doc__}")
        elif arguments.name in (name, "all"):
            arguments.out.mkdir(parents=True, exist_ok=True)
            rows: list[dict[str, object]] = []
            for row in experiment.run(quick=arguments.quick):
                if not rows:
                    print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
                print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)
                rows.append(row)
                path = arguments.out / f"{name}{'-quick' if arguments.quick else ''}.json"
                path.write_text(json.dumps({"settings": experiment.SETTINGS, "rows": rows}))


if __name__ == "__main__":
    main()
