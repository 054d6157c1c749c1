"""Every example in the manual and in the docstrings runs, and prints what it says."""

import doctest
import importlib
import inspect
import json
import pkgutil
import re
import shlex
from functools import partial

import pytest

import prosf_jax
from tests.support import ROOT
from tests.support.commands import prosf

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = {"spreadsheet.md": 5, "quarters.md": 3}
RESULTS = {"audit.md": "audit", "options.md": "result", "monitoring.md": "found"}


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def tiered(page):
    """The README's example is quick, and long fits need XLA's optimiser."""
    tiers = {
        "README.md": (),
        "behaviour.md": pytest.mark.long_running,
        "own-loop.md": pytest.mark.long_running,
        "prices.md": pytest.mark.long_running,
        "performative.md": pytest.mark.long_running,
    }
    return pytest.param(page, marks=tiers.get(page.name, pytest.mark.slow), id=page.name)


@pytest.mark.parametrize("page", [tiered(page) for page in PAGES if examples(page)])
def test_the_examples_on_a_page(page, request, capsys, monkeypatch, tmp_path):
    code = "\n".join(examples(page))
    if page.name in COMMANDS:  # Its first example makes the files, and any other uses the results.
        first, *others = examples(page)
        code = "\n".join([first, "run_the_commands()", *others])
    if "data.load(" in code:
        monkeypatch.setenv("PROSF_DATA", str(request.getfixturevalue("real_data")))
    monkeypatch.chdir(tmp_path)
    commands = partial(run_the_commands, page.read_text(), tmp_path, COMMANDS.get(page.name))
    names = {"__name__": __name__, "run_the_commands": commands}
    exec(compile(code, str(page), "exec"), names)
    if name := RESULTS.get(page.name):
        assert is_part_of(shown_json(page), json.loads(names[name].to_json()))
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == promised


def shown_json(page):
    return json.loads(re.search(r"```json\n(.*?)```", page.read_text(), re.DOTALL)[1])


def is_part_of(shown, real):
    """Figures are rounded, and a list may show only some of its entries."""
    if isinstance(shown, dict):
        return all(key in real and is_part_of(value, real[key]) for key, value in shown.items())
    if isinstance(shown, list):
        return all(any(is_part_of(value, other) for other in real) for value in shown)
    return real == (pytest.approx(shown, abs=0.02) if isinstance(shown, float) else shown)


@pytest.mark.slow
def test_the_json_of_the_demo_is_as_shown(tmp_path):
    real = json.loads(prosf("demo", "--json", "--out", tmp_path).stdout)
    assert is_part_of(shown_json(ROOT / "docs/guides/command-line.md"), real)


def run_the_commands(text, folder, count):
    """Each must print the lines that are shown under it, but for figures, which rounding moves."""

    def words(text):
        return " ".join(re.sub(r"\d[\d,.]*\d|\d", "0", text).split())

    (folder / "rules.toml").write_text(re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1])
    blocks = re.findall(r"```console\n\$ prosf (.*?)```", text.replace("\\\n", ""), re.DOTALL)
    assert len(blocks) == count
    for command, *shown in map(str.splitlines, blocks):
        result = prosf(*shlex.split(command))
        assert result.exit_code == 0, result.output
        for line in shown:
            assert words(line) in words(result.stdout)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text().lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name} links to {link}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {link}#{anchor}"


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text() for page in (ROOT / "docs/reference").glob("*.md"))
    listed = [pkgutil.resolve_name(name) for name in re.findall(r"^::: (.*)$", pages, re.MULTILINE)]
    for package in prosf_jax, *(getattr(prosf_jax, name) for name in prosf_jax._PACKAGES):
        public = (getattr(package, name) for name in package.__all__)
        assert not [member for member in public if callable(member) and member not in listed]


def test_the_table_of_who_takes_what_is_true():
    table = (ROOT / "docs/guides/levers.md").read_text().split("## Who takes what")[1]
    header, _, *lines = re.search(r"(^\|.*\n)+", table, re.MULTILINE)[0].splitlines()
    options = re.findall(r"`(\w+)`", header)
    promised = {}
    for line in lines:
        names, *cells = line.split("|")[1:-1]
        taken = {option for option, cell in zip(options, cells, strict=True) if cell.strip()}
        promised |= dict.fromkeys(re.findall(r"`(.*?)`", names), taken)
    public = {name: getattr(prosf_jax, name) for name in prosf_jax.__all__}
    public |= {f"graph.{name}": getattr(prosf_jax.graph, name) for name in prosf_jax.graph.__all__}
    functions = {name: member for name, member in public.items() if inspect.isfunction(member)}
    for name, function in functions.items():
        taken = set(inspect.signature(function).parameters) & set(options)
        assert taken == promised.pop(name, set()), name
    assert not promised


def docstrings():
    """Those that train or audit, and so import the whole package, are slow."""
    for path in sorted((ROOT / "prosf_jax").rglob("*.py")):
        if ">>>" in (text := path.read_text(encoding="utf-8")):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            marks = pytest.mark.slow if ">>> import prosf_jax" in text else ()
            yield pytest.param(name, ">>> split = load(" in text, marks=marks, id=name)


@pytest.mark.parametrize(("name", "needs_data"), list(docstrings()))
def test_the_examples_in_a_module(name, needs_data, request):
    if needs_data:
        request.getfixturevalue("real_data")
    result = doctest.testmod(importlib.import_module(name))
    assert result.attempted
    assert not result.failed
