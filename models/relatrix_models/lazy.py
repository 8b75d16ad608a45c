"""Letting a package name an entry point without loading it, since SciPy takes as long to load as a small job to run."""

from collections.abc import Callable, Mapping
from importlib import import_module


def load_on_demand(package: str, names_of_module: Mapping[str, list[str]]) -> Callable[[str], object]:
    """A package's ``__getattr__``, which gives these names from these modules of the package."""

    def load(name: str) -> object:
        for module, names in names_of_module.items():
            if name in names:
                return getattr(import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
