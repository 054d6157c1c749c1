"""Running the command line as a user would."""

import subprocess
import sys

from typer.testing import CliRunner

from prosf_jax.app.cli import app
from tests.support import ROOT


def prosf(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, **{"cwd": ROOT} | options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_summary(summary, rows):
    assert summary["rows"] == rows
    always = [name for name in summary["accuracy"] if name != "frozen"]
    assert always == ["majority", "undefended", "shifted", "rational", "prosf"]
    for row in summary["accuracy"].values():
        assert list(row) == ["static", "rational", "behavioural", "mixed"]
        assert all(0 <= value <= 1 for value in row.values())
    return {name: row["mixed"] for name, row in summary["accuracy"].items()}
