"""The package's layering, which docs/architecture.md describes."""

import ast

from tests.support.frames import ROOT

PACKAGE = ROOT / "pipeline" / "rocaudit"
# A module may import from its own layer and from earlier ones. Its layer is the longest matching prefix.
LAYERS = (
    *("limits", "messages", "runtime.redaction", "errors", "runtime", "formatting", "config", "storage"),
    *("sql_support", "sources"),
    *("engines", "stats", "results", "dataset", "checks", "charts", "exporters", "report", "analyses", "run_store"),
    *("commands", "api", "calc", "__init__", "cli", "__main__"),
)
MODULES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in sorted(PACKAGE.rglob("*.py"))}


def get_layer(name):
    matching_layers = [layer for layer in LAYERS if f"{name}.".startswith(f"{layer}.")]
    return max(matching_layers, key=len, default=None)


def list_imports(module):
    """Return the rocaudit names that `module` imports, at any level of nesting."""
    names = []
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [name.partition(".")[2] for name in names if name.partition(".")[0] == "rocaudit"]


def test_every_module_has_a_layer():
    assert [module for module in MODULES if not get_layer(module)] == []


def test_no_module_imports_a_higher_layer():
    violations = []
    for module in MODULES:
        for name in list_imports(module):
            # A name without a layer, such as `rocaudit.auc`, is imported from the top-level package.
            if LAYERS.index(get_layer(name) or "__init__") > LAYERS.index(get_layer(module)):
                violations.append(f"{module} imports {name}")
    # The policy has a key for each registered check, which it looks up lazily.
    assert violations == ["config.extended_policy imports analyses.registry"]


def test_statistics_import_only_aggregates():
    names = {name for module in MODULES if get_layer(module) == "stats" for name in list_imports(module)}
    assert {
        name for name in names if not name.startswith(("stats.", "engines.aggregates.", "runtime.concurrency."))
    } == set()
