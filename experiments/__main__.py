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

_MODULES = (
    "paper.table1",
    "paper.table2",
    "paper.table5",
    "paper.table6",
    "paper.table12",
    "paper.figure2c",
    "paper.sensitivity",
    "paper.repeated",
    "paper.learned",
    "paper.bounds",
    "paper.variation",
    "own.cost_weight",
    "own.objectives",
    "own.convergence",
    "own.recovery",
    "own.gambles",
    "own.defence",
    "own.leaderboard",
    "own.networks",
    "own.regret",
    "own.deployable",
    "own.monitoring",
    "own.measured",
    "own.bunching",
    "society.transparency",
    "society.supplement",
    "society.beyond",
    "society.real_tables",
)


def _command_name(module: str) -> str:
    return module.split(".")[-1].replace("_", "-")


EXPERIMENTS = {
    _command_name(module): cast(Experiment, import_module(f"experiments.{module}"))
    for module in _MODULES
}


def _parser() -> argparse.ArgumentParser:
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
        help="add your own learner to leaderboard or defence; it may be given more than once",
    )
    return parser


def main(argv: list[str] | None = None) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if arguments.method and arguments.name not in ("leaderboard", "defence"):
        parser.error("--method goes with leaderboard or defence")
    if arguments.name == "list":
        for name, experiment in EXPERIMENTS.items():
            print(f"{name:14}{experiment.__doc__}")
        return
    names = list(EXPERIMENTS) if arguments.name == "all" else [arguments.name]
    out = arguments.out / "quick" if arguments.quick else arguments.out
    use_compilation_cache()
    try:
        # A method that cannot be loaded is reported now, and not after our own models are trained.
        for method in arguments.method:
            load_method(method)
        scope = Scope(arguments.quick, tuple(arguments.method))
        out.mkdir(parents=True, exist_ok=True)
        journal = Journal(out / "journal.jsonl", fresh=arguments.fresh)
        for name in names:
            print(run(name, EXPERIMENTS[name], scope, journal, out / name))
    except (OSError, ValueError) as error:
        parser.exit(2, f"Error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted. The same command resumes from here.\n")


if __name__ == "__main__":
    main()
