"""Writes shop.sqlite: two years of a made-up shop's customers, products, invoices and their lines."""

import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

SCHEMA = """
CREATE TABLE Customer (CustomerId INTEGER PRIMARY KEY, Name TEXT, Country TEXT);
CREATE TABLE Product (ProductId INTEGER PRIMARY KEY, Name TEXT, Price REAL);
CREATE TABLE Invoice (InvoiceId INTEGER PRIMARY KEY, CustomerId INTEGER REFERENCES Customer, Date DATE, Total REAL);
CREATE TABLE Line (
    LineId INTEGER PRIMARY KEY, InvoiceId INTEGER REFERENCES Invoice, ProductId INTEGER REFERENCES Product,
    Quantity INTEGER
);
"""
OPENING = date(2023, 1, 1)
DAYS = 730
PLACES = ["Harbour", "Market", "Station", "Garden", "Castle", "River", "Corner", "Bridge", "Mill", "Park"]
TRADES = ["Cafe", "Hotel", "Deli", "Bakery", "Bistro", "Canteen"]
FLAVOURS = ["Apple", "Cherry", "Ginger", "Lemon", "Mint", "Plum"]
GOODS = ["tea", "jam", "syrup", "biscuits", "soda"]


def make_shop(path: Path, customer_count: int = 400) -> None:
    """Each customer has a pace and some favourite products, and one day stops coming. An existing file is refused."""
    rng = random.Random(0)
    names = [f"{flavour} {good}" for flavour in FLAVOURS for good in GOODS]
    products = [(number, name, rng.randint(4, 30) / 2) for number, name in enumerate(names, 1)]
    customers, baskets = [], []
    for customer in range(1, customer_count + 1):
        name = f"{rng.choice(PLACES)} {rng.choice(TRADES)} {customer}"
        customers.append((customer, name, rng.choice(["DK", "NO", "SE"])))
        favourites = rng.sample(products, 4)
        usual_gap = rng.choice([10, 20, 45, 90])
        usual_quantity = rng.randint(2, 12)
        day = rng.uniform(0, 0.8 * DAYS)
        last_day = min(day + rng.expovariate(1 / 600), DAYS)
        while day <= last_day:
            chosen = [*rng.sample(favourites, rng.randint(1, 2)), rng.choice(products)]
            baskets.append((int(day), customer, {one: rng.randint(1, usual_quantity) for one in chosen}))
            day += rng.gammavariate(3, usual_gap / 3)

    invoices, lines = [], []
    for invoice, (day, customer, basket) in enumerate(sorted(baskets, key=lambda one: one[0]), 1):
        total = sum(price * quantity for (_, _, price), quantity in basket.items())
        invoices.append((invoice, customer, (OPENING + timedelta(day)).isoformat(), total))
        lines += [(invoice, product, quantity) for (product, _, _), quantity in basket.items()]

    path.touch(exist_ok=False)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(SCHEMA)
        connection.executemany("INSERT INTO Customer VALUES (?, ?, ?)", customers)
        connection.executemany("INSERT INTO Product VALUES (?, ?, ?)", products)
        connection.executemany("INSERT INTO Invoice VALUES (?, ?, ?, ?)", invoices)
        connection.executemany("INSERT INTO Line VALUES (NULL, ?, ?, ?)", lines)


if __name__ == "__main__":
    make_shop(Path("shop.sqlite"))
