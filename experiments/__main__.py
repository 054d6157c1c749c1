"""`python -m experiments NAME`."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import cast

from experiments.harness.journal import Journal
from experiments.harness.methods import load_method
from experiments.harness.runner import Experiment, run
from experiments.harness.scope import Scope
from prosf_jax.app.compilation import use_compilation_cache

_MODULES = {
    "paper": "table1 table2 table5 table6 table12 figure2c sensitivity repeated learned bounds "
    "variation",
    "own": "cost_weight objectives convergence recovery gambles defence networks regret deployable",
    "society": "transparency supplement beyond real_tables",
}
EXPERIMENTS = {
    name.replace("_", "-"): cast(Experiment, import_module(f"experiments.{package}.{name}"))
    for package, names in _MODULES.items()
    for name in names.split()
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments")
    parser.add_argument("name", choices=["list", "all", *EXPERIMENTS])
    parser.add_argument("--quick", action="store_true", help="one small case, to see that it runs")
    parser.add_argument("--out", type=Path, default=Path("results"), help="where results go")
    parser.add_argument("--fresh", action="store_true", help="reuse nothing from earlier runs")
    parser.add_argument(
        "--method",
        action="append",
        default=[],
        metavar="MODULE:FUNCTION",
        help="add your own training method to defence; it may be given more than once",
    )
    arguments = parser.parse_args(argv)
    if arguments.method and arguments.name != "defence":
        parser.error("--method goes with defence")
    if arguments.name == "list":
        print("\n".join(f"{name:14}{each.__doc__}" for name, each in EXPERIMENTS.items()))
        return
    out = arguments.out / "quick" if arguments.quick else arguments.out
    use_compilation_cache()
    try:
        for method in arguments.method:
            load_method(method)
        scope = Scope(arguments.quick, tuple(arguments.method))
        out.mkdir(parents=True, exist_ok=True)
        journal = Journal(out / "journal.jsonl", fresh=arguments.fresh)
        for name in EXPERIMENTS if arguments.name == "all" else [arguments.name]:
            print(run(name, EXPERIMENTS[name], scope, journal, out / name))
    except (OSError, ValueError) as error:
        parser.exit(2, f"Error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted. The same command resumes from here.\n")


if __name__ == "__main__":
    main()
