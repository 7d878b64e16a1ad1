"""Imports run one way: down the layers of docs/architecture.md, and in no cycle between modules."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "nmt"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"cleaning", "exporting", "probes", "serving", "studies"},
    {"lm"},
    {"training"},
    {"evaluation"},
    {"decoding"},
    {"alignment"},
    {"display"},
    {"backends"},
    {"model"},
    {"data"},
    {"corpora"},
    {"runs"},
    {"pretrained"},
    {"settings"},
    {"text"},
    {"support"},
]


def import_graph(package):
    """Returns the modules of the package that each one imports, also inside functions and under TYPE_CHECKING."""
    files = {".".join(path.relative_to(package.parent).with_suffix("").parts): path for path in package.rglob("*.py")}
    modules = {name.removesuffix(".__init__") for name in files}
    graph = {}
    for name, path in files.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import, which nmt.support.digests would not follow"
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                imported |= {member if member in modules else node.module for member in members}
        graph[name.removesuffix(".__init__")] = imported & modules
    return graph


@pytest.fixture(scope="module")
def graph():
    return import_graph(PACKAGE)


def test_packages_import_only_those_below_them(graph):
    depth = {name: level for level, names in enumerate(LAYERS) for name in names}
    for module in graph.keys() - {"nmt"}:
        for imported in graph[module] - {"nmt"}:
            own, other = module.split(".")[1], imported.split(".")[1]
            assert other == own or depth[other] > depth[own], f"{module} imports {imported}"


def test_modules_import_each_other_in_no_cycle(graph):
    TopologicalSorter(graph).prepare()  # Its error lists the cycle.
    assert "nmt.model.ops" in graph["nmt.model.cells"]


@pytest.mark.parametrize(
    "hidden", ["def later():\n    import p.a", "if TYPE_CHECKING:\n    from p.a import A", "from p import a"]
)
def test_a_hidden_cycle_is_found(hidden, tmp_path):
    (tmp_path / "p").mkdir()
    for name, text in {"__init__": "", "a": "from p.b import B", "b": hidden}.items():
        (tmp_path / f"p/{name}.py").write_text(text)
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path / "p")).prepare()
