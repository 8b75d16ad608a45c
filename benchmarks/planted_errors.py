"""Errors of each kind to plant in a sound table, and a made-up table of orders in which every kind can be mended.

A table here is a pandas frame of texts, with "" for a blank. Errors fall on any column that their kind fits, whether
or not anything in the table could show them.
"""

import random
import re
import string
from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
import pandas as pd

NUMBER = re.compile(r"-?\d+(\.\d+)?")
DATE = re.compile(r"\d{4}-\d\d-\d\d")
PLACEHOLDER = "-999"


def _is_word(text: str) -> bool:
    return bool(re.search(r"[A-Za-z]{3}", text))


def _typo(text: str, column: list[str], rng: random.Random) -> str:
    if not _is_word(text):
        return text
    place = rng.randrange(len(text) - 1)
    before, after = text[:place], text[place:]
    letter = rng.choice(string.ascii_lowercase)
    slips = [letter + after[1:], letter + after, after[1:], after[1] + after[0] + after[2:]]
    return (before + rng.choice(slips)).strip()


def _variant(text: str, column: list[str], rng: random.Random) -> str:
    if not _is_word(text):
        return text
    return rng.choice([text.upper(), text.lower(), text.title(), text.replace(" ", "  "), f"{text}."])


def _stray_format(text: str, column: list[str], rng: random.Random) -> str:
    if DATE.fullmatch(text):
        return date.fromisoformat(text).strftime(rng.choice(["%m/%d/%Y", "%d %b %Y", "%Y/%m/%d"]))
    if NUMBER.fullmatch(text):
        return rng.choice([f"${text}", f"{text} kg", f"{text}%"])
    return re.sub(r"\D", "", text) if re.fullmatch(r"[\d() -]{10,}", text) else text


def _placeholder(text: str, column: list[str], rng: random.Random) -> str:
    return PLACEHOLDER if NUMBER.fullmatch(text) else text


def _other_value(text: str, column: list[str], rng: random.Random) -> str:
    """Breaks whatever dependency or formula the cell is in."""
    return rng.choice(column) or text


def _wrong_digit(text: str, column: list[str], rng: random.Random) -> str:
    if not NUMBER.fullmatch(text):
        return text
    place = rng.choice([match.start() for match in re.finditer(r"\d", text)][:4])
    return text[:place] + rng.choice("123456789") + text[place + 1 :]


def _wrong_scale(text: str, column: list[str], rng: random.Random) -> str:
    return f"{float(text) * rng.choice([100, 1000]):.12g}" if NUMBER.fullmatch(text) else text


def _blank(text: str, column: list[str], rng: random.Random) -> str:
    return ""


SLIPS: dict[str, Callable[[str, list[str], random.Random], str]] = {
    "typo": _typo,
    "variant": _variant,
    "format": _stray_format,
    "placeholder": _placeholder,
    "other value": _other_value,
    "wrong digit": _wrong_digit,
    "wrong scale": _wrong_scale,
    "blank": _blank,
}
KINDS = (*SLIPS, "wrong column")


def plant(sound: pd.DataFrame, kinds: tuple[str, ...], rate: float, seed: int) -> pd.DataFrame:
    """A copy in which this share of the cells was tried with one of the kinds of error."""
    rng = random.Random(seed)
    columns = [sound[name].tolist() for name in sound]
    dirty = [list(column) for column in columns]
    for cell in rng.sample(range(sound.size), round(rate * sound.size)):
        row, place = divmod(cell, len(columns))
        kind = rng.choice(kinds)
        if kind == "wrong column":
            dirty[place][row], dirty[place - 1][row] = dirty[place - 1][row], dirty[place][row]
        elif columns[place][row]:
            dirty[place][row] = SLIPS[kind](columns[place][row], columns[place], rng)
    return pd.DataFrame(dict(zip(sound, dirty, strict=True)))


def make_orders(row_count: int, seed: int = 0) -> pd.DataFrame:
    """Twenty columns, with customers, places and products that repeat, and sums that hold."""
    rng = np.random.default_rng(seed)
    syllables = np.array([first + vowel + last for first in "bdfghklmnprstvw" for vowel in "aeiou" for last in "lnrs"])

    def names(count: int, length: int = 3) -> np.ndarray:
        return np.array(["".join(parts).title() for parts in rng.choice(syllables, (count, length))])

    def pick(values: np.ndarray | list, count: int) -> np.ndarray:
        return np.asarray(values)[rng.integers(len(values), size=count)]

    zips = pd.DataFrame({"zip": rng.choice(np.arange(10_000, 99_999), row_count // 100 + 10, replace=False)})
    cities = pd.DataFrame({"city": names(len(zips) // 3)})
    cities["state"] = pick(["Alabama", "Colorado", "Georgia", "Nevada", "Oregon", "Vermont"], len(cities))
    places = zips.join(cities.iloc[pick(cities.index, len(zips))].reset_index(drop=True))
    customers = places.iloc[pick(places.index, row_count // 10)].reset_index(drop=True)
    customers.insert(0, "customer_id", [f"C{number:05}" for number in customers.index])
    customers.insert(1, "customer", np.char.add(np.char.add(names(len(customers), 2), " "), names(len(customers))))
    customers["phone"] = [
        f"({one % 700 + 200}) 555-{one % 9973:04}" for one in rng.integers(10**9, size=len(customers))
    ]
    products = pd.DataFrame({"product": names(row_count // 100 + 10, 4)})
    products["category"] = pick(["Furniture", "Garden tools", "Kitchen", "Office supplies"], len(products))
    products["price"] = rng.integers(100, 20_000, len(products)) / 100

    orders = pd.DataFrame({"order_id": np.arange(1001, 1001 + row_count)})
    days = np.sort(rng.integers(700, size=row_count))
    for name, offsets in (("ordered", days), ("shipped", days + rng.integers(1, 9, row_count))):
        orders[name] = [str(date(2023, 1, 1) + timedelta(days=offset)) for offset in offsets.tolist()]
    for part in (customers, products):
        orders = orders.join(part.iloc[pick(part.index, row_count)].reset_index(drop=True))
    orders["quantity"] = rng.integers(1, 12, row_count)
    orders["subtotal"] = orders["price"] * orders["quantity"]
    orders["postage"] = pick([0.0, 4.95, 7.5], row_count)
    orders["total"] = orders["subtotal"] + orders["postage"]
    orders["weight"] = rng.normal(12, 2, row_count)
    orders["payment"] = pick(["Credit card", "Bank transfer", "Invoice"], row_count)
    orders["status"] = pick(["delivered"] * 8 + ["returned", "cancelled"], row_count)
    orders["rating"] = rng.integers(1, 6, row_count)
    for name in orders.select_dtypes(float):
        orders[name] = orders[name].map("{:.2f}".format)
    return orders.astype(str)
