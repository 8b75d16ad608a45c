"""Relatrix: a REST service that completes relational data."""

from importlib import import_module

__version__ = "0.1.0"

_MODULES = {"local": "embedded", **dict.fromkeys(("fill", "clean", "dedupe", "match", "forecast"), "in_process")}


def __getattr__(name: str) -> object:
    """Each function is loaded when it is asked for, since every other module of the package loads this one."""
    if name in _MODULES:
        return getattr(import_module(f"relatrix.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'relatrix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
