"""The docs' made-up shop, at a size that is forecast in a moment."""

import runpy
import sqlite3
from contextlib import closing

import pandas as pd

from tests.support.calls import ROOT

CUSTOMERS = 60


def small_shop(folder):
    path = folder / "shop.sqlite"
    runpy.run_path(str(ROOT / "docs" / "make_shop.py"))["make_shop"](path, CUSTOMERS)
    return path


def as_frames(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = ("Customer", "Product", "Invoice", "Line")
        return {name: pd.read_sql(f"SELECT * FROM {name}", connection) for name in tables}
