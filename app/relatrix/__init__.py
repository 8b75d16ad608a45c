"""Relatrix: a REST service that completes relational data."""

from importlib import import_module

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """``relatrix.local`` is loaded when it is asked for, since every other module of the package loads this one."""
    if name == "local":
        return import_module("relatrix.embedded").local
    raise AttributeError(f"module 'relatrix' has no attribute {name!r}")
