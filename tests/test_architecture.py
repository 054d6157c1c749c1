"""The rules of docs/concepts/architecture.md, read off the source."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

from tests.support import ROOT

ORDER = [
    "_numerics",
    "_odds",
    "_labels",
    "_pytree",
    "_rowwise",
    "_execution",
    "_checks",
    "_functions",
    "agents",
    "actions",
    "models",
    "response",
    "evaluation",
    "learning",
    "graph",
    "society",
    "_ranks",
    "_text",
    "_files",
    "report.note",
    "report.table_notes",
    "report.model_notes",
    "data",
    "tabular",
    "report",
    "stress",
    "app",
    "__main__",
]


def modules(folder):
    for path in sorted((ROOT / folder).rglob("*.py")):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        yield name.removesuffix(".__init__"), ast.parse(path.read_text(encoding="utf-8"))


SOURCE = dict(modules("prosf_jax"))


def imports(tree):
    """Every module that is imported anywhere in it, also lazily or only for types."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in SOURCE else node.module


def package(name):
    inner = name.partition(".")[2]
    return inner if inner in ORDER else inner.partition(".")[0]


def test_a_package_imports_only_those_before_it():
    for name, tree in SOURCE.items():
        for other in filter(SOURCE.__contains__, imports(tree)):
            assert ORDER.index(package(other)) <= ORDER.index(package(name)), f"{name}: {other}"


def test_no_modules_import_each_other():
    graph = {name: set(imports(tree)) & set(SOURCE) for name, tree in SOURCE.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(SOURCE)


def test_the_core_reads_no_files_and_only_execution_knows_of_devices():
    for name, tree in SOURCE.items():
        used = set(imports(tree))
        if package(name) in ORDER[: ORDER.index("_text")]:
            allowed = {"os"} if name.endswith(".threads") else set()  # It counts the cores.
            assert used & {"pandas", "pathlib", "os"} <= allowed, name
        if package(name) != "_execution":
            words = {getattr(node, "attr", getattr(node, "id", "")) for node in ast.walk(tree)}
            assert not words & {"is_traced", "shard_map", "sharding", "process_index"}, name


def test_nothing_is_recognised_by_a_private_attribute():
    for name, tree in SOURCE.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in (
                "hasattr",
                "getattr",
            ):
                subject, attribute = map(ast.unparse, node.args[:2])
                assert subject == "self" or not attribute.startswith("'_"), f"{name}: {attribute}"


def test_no_name_has_two_meanings():
    homes = defaultdict(list)
    for name, tree in SOURCE.items():
        if name.startswith("prosf_jax.app.commands."):
            continue  # A command is named as it is typed.
        for node in tree.body:
            targets = getattr(node, "targets", [node])
            for defined in filter(
                None, (getattr(t, "id", getattr(t, "name", "")) for t in targets)
            ):
                if len(defined) > 1 and not defined.startswith("_"):
                    homes[defined].append(name)
    twins = {defined for defined, names in homes.items() if len(names) > 1}
    assert twins == {"baselines", "evaluate", "loss", "train"}  # The same jobs, on a graph.


def test_no_test_module_imports_another():
    for name, tree in modules("tests"):
        assert not [other for other in imports(tree) if ".test_" in other], name
