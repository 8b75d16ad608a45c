"""The service uses only what the learning packages offer, so their insides can change freely."""

import ast
from pathlib import Path

import relatrix
import relatrix_models

MODELS = Path(relatrix_models.__file__).parent
# These load PyTorch or Matplotlib, which answering must not, so no ``__init__.py`` can name their functions.
HEAVY_MODULES = {"embedding.blocks.shares", "papers.plot", "papers.runner"}


def offered_by(package):
    for node in ast.parse((package / "__init__.py").read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    return []


def is_entry_point(module, name):
    """``module`` is dotted, and starts below ``relatrix_models``."""
    path = MODELS.joinpath(*module.split("."))
    if module in HEAVY_MODULES or f"{module}.{name}" in HEAVY_MODULES:
        return True
    if path.is_dir():
        return name in offered_by(path)
    return path.parent == MODELS and not name.startswith("_")


def imports_of_models(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("relatrix_models"):
            yield from ((node.module.partition(".")[2], alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (("", alias.name) for alias in node.names if alias.name.startswith("relatrix_models"))


def test_the_service_imports_only_the_entry_points_of_the_learning_packages():
    reached = [
        f"{path.name}: {module}.{name}"
        for path in sorted(Path(relatrix.__file__).parent.rglob("*.py"))
        for module, name in imports_of_models(path.read_text(encoding="utf-8"))
        if not is_entry_point(module, name)
    ]
    assert reached == []


def test_reaching_inside_a_package_is_noticed():
    source = """
from relatrix_models.data import Graph, graph
from relatrix_models.data.graph import Graph
from relatrix_models.train import train
import relatrix_models.links.signals
"""
    assert [is_entry_point(*found) for found in imports_of_models(source)] == [True, False, False, True, False]
