"""Relatrix: a REST service that completes knowledge graphs."""

__version__ = "0.1.0"
