"""A made-up shop whose customers order at their own rates, keep to a few products, and sometimes leave."""

from dataclasses import replace

import numpy as np

from relatrix_models.data import Column, Database, ForeignKey, Table

START = 19_000.0  # 2022-01-08
PRODUCTS = 40


def shop(customers=200, days=400, seed=0):
    rng = np.random.default_rng(seed)
    rates = rng.gamma(1.5, 0.03, customers)
    joined = rng.uniform(-days, days * 0.8, customers).clip(0)
    left = np.minimum(joined + rng.exponential(2 * days, customers), days)
    buyers = np.repeat(np.arange(customers), rng.poisson(rates * (left - joined)))
    times = START + np.round(rng.uniform(joined[buyers], left[buyers]), 2)
    buyers, times = buyers[np.argsort(times)], np.sort(times)
    orders = np.repeat(np.arange(len(buyers)), rng.integers(1, 4, len(buyers)))
    products = (buyers[orders] + rng.geometric(0.4, len(orders))) % PRODUCTS
    amounts = np.round(rng.gamma(4, 1 + buyers[orders] % 5), 2)
    return Database(
        (
            _table("Customer", customers, Column.from_texts("region", rng.choice(["north", "south"], customers))),
            _table("Product", PRODUCTS),
            _table(
                "Order",
                len(buyers),
                Column.from_numbers("placed", times, "date"),
                Column.from_texts("status", rng.choice(["1", "2", "void"], len(buyers))),
                links=[ForeignKey("customer", "Customer", buyers)],
            ),
            _table(
                "Line",
                len(orders),
                Column.from_numbers("amount", amounts),
                links=[ForeignKey("order", "Order", orders), ForeignKey("product", "Product", products)],
            ),
        )
    )


def _table(name, count, *columns, links=()):
    keys = Column.from_texts("id", [f"{name[0]}{row}" for row in range(count)], "text")
    return Table(name, (keys, *columns), key="id", foreign_keys=tuple(links))


def with_columns(database, name, *columns, links=()):
    table = database[name]
    longer = replace(table, columns=(*table.columns, *columns), foreign_keys=(*table.foreign_keys, *links))
    return Database(tuple(longer if one is table else one for one in database.tables))


def link(database, table, name):
    return next(key.rows for key in database[table].foreign_keys if key.name == name)
