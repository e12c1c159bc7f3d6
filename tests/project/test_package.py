"""The package's shape: its layers, its imports, its types and its data."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from data import make_breast_cancer_counts

PACKAGE = Path(pp.__file__).parent
DATA = Path(__file__).parents[2] / "data"
LAYERS = {
    name: level
    for level, names in enumerate(
        [
            "_errors _version",
            "_graph",
            "_numerics",
            "_metrics",
            "_tables",
            "_evidence",
            "_limits _rows",
            "_rankings",
            "_expressions",
            "_catalogues",
            "_classifiers _studies",
            "_files",
            "plot _jobs",
            "_report",
            "_cli _namespaces",
            "__init__ __main__",
        ]
    )
    for name in names.split()
}


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def wrong_imports(package):
    edges = set()
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                assert not node.level
                modules = [f"{node.module}.{alias.name}" for alias in node.names]
            ours = [f"{m}.".split(".")[1] for m in modules if m.startswith("polars_prevalence")]
            edges |= {(own, used if used in LAYERS else "__init__") for used in ours}
    return {(own, used) for own, used in edges if own != used and LAYERS[used] >= LAYERS[own]}


def test_imports_point_one_way():
    assert wrong_imports(PACKAGE) == set()


def test_a_wrong_import_is_found_in_a_nested_package(tmp_path):
    (tmp_path / "_graph/deep").mkdir(parents=True)
    lines = [
        "from polars_prevalence._catalogues.plan import X",
        "from polars_prevalence import score",
    ]
    (tmp_path / "_graph/deep/er.py").write_text("\n".join(lines))
    assert wrong_imports(tmp_path) == {("_graph", "_catalogues"), ("_graph", "__init__")}


def test_only_the_command_line_spells_a_flag():
    sources = [path for path in PACKAGE.rglob("*.py") if "_cli" not in path.parts]
    assert [p.name for p in sources if re.search(r"[ (`'\"]--[a-z]", p.read_text("utf-8"))] == []


LOAD_EACH_NAME_FIRST = """
import sys, warnings, polars_prevalence
warnings.simplefilter("ignore")  # the namespaces are registered again
for name in polars_prevalence._MODULE_OF:
    for module in [m for m in sys.modules if m.startswith("polars_prevalence")]:
        del sys.modules[module]
    getattr(__import__("polars_prevalence"), name)
    registry = sys.modules.get("polars_prevalence._metrics.registry")
    assert registry is None or "ppv" in registry.METRICS, name
print("loaded")
"""


def test_each_public_name_loads_on_its_own():
    # A cycle of imports, or a registry that is not yet filled, shows only for a name that is first.
    assert python("-c", LOAD_EACH_NAME_FIRST).stdout.strip() == "loaded"


def test_the_metrics_folder_imports_none_of_its_modules():
    # Otherwise two threads that start from different modules can each get half of the other's.
    program = (
        "import sys, polars_prevalence._metrics; "
        "print(sum(m.startswith('polars_prevalence._metrics.') for m in sys.modules))"
    )
    assert python("-c", program).stdout.strip() == "0"


def test_importing_and_scoring_load_only_polars():
    program = (
        "import sys, polars; before = set(sys.modules); import polars_prevalence as pp; "
        "pp.score(polars.select(tp=1, fp=2, fn=3, tn=4), confidence=0.9); "
        "new = {m.split('.')[0] for m in set(sys.modules) - before}; "
        "print(new - sys.stdlib_module_names - {'polars'})"
    )
    assert python("-c", program).stdout.strip() == "{'polars_prevalence'}"


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("llvmlite.binding", "score --backend fused", "fast"),
        ("xlsxwriter", "score -o o.xlsx", "excel"),
        ("distributed", "score -o out --scheduler local", "cluster"),
        ("vl_convert", "report -o r.html --by tp", "plot"),
    ],
)
def test_a_missing_extra_is_one_line(command, monkeypatch, tmp_path, module, arguments, extra):
    monkeypatch.setitem(sys.modules, module, None)
    error = command(*arguments.split(), DATA / "breast_cancer_counts.csv", status=1).stderr
    assert re.fullmatch(rf"error: .*pip install '\.\[{extra}\]'.*\n", error)
    assert not list(tmp_path.iterdir())


def test_the_shipped_data():
    tests = pl.read_csv(DATA / "diagnostic_tests.csv")
    assert tests["test"].n_unique() == tests["source"].count() == tests.height >= 20
    limited = tests.drop_nulls().pipe(pp.score, ["youden"], confidence=0.95)
    assert limited["youden_lower"].null_count() == 0  # so no rate is outside its own limits
    assert_frame_equal(
        pl.read_csv(make_breast_cancer_counts.TARGET), make_breast_cancer_counts.counts()
    )
