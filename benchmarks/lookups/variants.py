"""The lists and asked rows from which the network learns, each with the name of its family.

Real lists are cut short, and asked for rows that only look like theirs, since a user's list may be short and a wrong
match does more harm than a missed one.
"""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import ascii_lowercase

from rapidfuzz import process
from rapidfuzz.distance import Indel

from benchmarks.lookups import cases
from benchmarks.lookups.cases import NONE, LookUps
from benchmarks.matching import cases as matching_cases
from benchmarks.matching import generated
from benchmarks.matching.reference import Row, read
from benchmarks.matching.variants import variants
from relatrix_models.matching.records.lexicon import GIVEN_NAMES

Family = tuple[str, LookUps]

_ASKED_A_SET = 100
_SHARE_OF_COPIES = 0.25  # of the asked rows that are stored: those that are asked letter for letter
_SHORT_LISTS = [2, 3, 5, 10, 10, 20, 20, 40, 40, 80, 200]
_PERSONAL_COLUMNS = ("email", "soc_sec_id")  # which not even twins share
_TELLING_COLUMNS = ["label", "size", "colour", "first_name", "given_name"]
_KINDS_OF_WORD = [["s", "m", "l", "xl"], ["black", "white", "red", "navy", "silver"], ["ii", "iii", "iv"]]


def of_master(name: str) -> Iterator[Family]:
    """From one of AutoFJ's sets."""
    rng = random.Random(name)
    for seed, share in enumerate([1, 1, 1, 1, 0.3, 0.1, 0.02, 0.004], 1):
        yield "masters", _sample(_shrink(cases.of_master(name, seed), share, rng), 400, rng, 0.1)
    titles = [row["title"] for row in read(f"lookups/{name}/master.csv")]
    for count in _SHORT_LISTS:
        yield "neighbours", _among_neighbours(titles, count, rng)


def of_short_names() -> Iterator[Family]:
    """Words, places and people, where a slip and another name are hard to tell apart."""
    rng = random.Random(0)
    lists = [
        [row["label"] for row in read("graphs/wn18rr/entities.tsv")[:15_000]],
        [row["label"] for row in read("graphs/fb15k-237/entities.tsv") if len(row["label"].split()) < 3],
        [row["label"] for row in map(cases.labelled, generated.customers(5000, 1)[0])],
    ]
    for titles in lists:
        for count in _SHORT_LISTS * 2:
            yield "short names", _among_neighbours(titles, count, rng)
    for seed in range(1, 31):
        firms = matching_cases.one_table(generated.firms(seed))
        whole = _shrink(cases.of_case(firms, rng), rng.choice([0.01, 0.03, 0.1]), rng)
        yield "short names", _sample(whole, 30, rng, _SHARE_OF_COPIES)


def of_products() -> Iterator[Family]:
    """Names alone, where another size or model is another thing."""
    rng = random.Random(0)
    for seed in range(1, 41):
        case = matching_cases.one_table(generated.range_of_products(seed)).sample(rng.choice([0.03, 0.1, 0.3]))
        if seed % 2:
            rows, things = zip(*generated.sister_products(seed), strict=True)
            case = matching_cases.Case(list(rows), list(things))
        whole = cases.of_case(case.only("name"), rng)
        if whole.stored and whole.asked:
            some = _sample(_shrink(whole, rng.choice([0.2, 1]), rng), _ASKED_A_SET, rng, 1)
            yield "sisters", _add_sisters(some, 0.25, rng)


def of_records() -> Iterator[Family]:
    """From the tables on which matching is trained, but for those that are held out here, or come from AutoFJ."""
    rng = random.Random(0)
    large = [generated.customers(30_000, 1, 300), generated.namesakes(60_000, 1, 300)]
    for family, case in [*variants(), *(("made up", matching_cases.one_table(made)) for made in large)]:
        if family in (*cases.HELD_OUT_RECORDS, "names"):
            continue
        has_no_label = len(case.tables[0][0]) > 3 and rng.random() < 0.3
        whole = cases.of_case(case, rng, cases.unlabelled if has_no_label else None)
        if whole.stored and whole.asked:
            some = _sample(whole, _ASKED_A_SET, rng, _SHARE_OF_COPIES)
            yield family, _vary_columns(_add_sisters(some, 0.1, rng), rng)


def _among_neighbours(titles: Sequence[str], count: int, rng: random.Random) -> LookUps:
    """Some of these names. They are asked for, often with slips, and so are the unlisted names most like them."""
    distinct = list({title.casefold(): title for title in titles}.values())
    rng.shuffle(distinct)
    listed = distinct[: min(count, len(distinct) // 2)]
    unlisted = distinct[len(listed) :][:3000]
    stored = [{"label": title} for title in listed]
    asked = [generated.enter_again(row, rng, 0.4) for row in stored[:40]]
    nearest = [process.extractOne(title, unlisted, scorer=Indel.normalized_similarity)[0] for title in listed[:40]]
    return LookUps(stored, asked + [{"label": title} for title in nearest], [*range(len(asked)), *[NONE] * len(asked)])


def _shrink(whole: LookUps, share: float, rng: random.Random) -> LookUps:
    """A shorter list, with the rows that it answers and a quarter as many others."""
    kept = [row for row in range(len(whole.stored)) if rng.random() < share or row == max(0, *whole.answers)]
    positions = {row: position for position, row in enumerate(kept)}
    asked = [
        row
        for row, answer in enumerate(whole.answers)
        if answer in positions or (answer == NONE and rng.random() < share)
    ]
    answers = [positions.get(whole.answers[row], NONE) for row in asked]
    return LookUps([whole.stored[row] for row in kept], [whole.asked[row] for row in asked], answers)


def _sample(whole: LookUps, count: int, rng: random.Random, share_of_copies: float) -> LookUps:
    """At most so many asked rows, of which up to a quarter have no answer, and some copies of stored rows."""
    examples = list(zip(whole.asked, whole.answers, strict=True))
    rng.shuffle(examples)
    absent = [example for example in examples if example[1] == NONE][: count // 4]
    present = [example for example in examples if example[1] != NONE][: count - len(absent)]
    if present:
        absent = absent[: len(present) // 2 + 3]
    copies = rng.choices(
        range(len(whole.stored)), k=round(share_of_copies * len(present)) or len(absent) // (1 + 4 * bool(present))
    )
    copies = copies or [0]
    asked, answers = zip(*absent, *present, *((whole.stored[row], row) for row in copies), strict=True)
    return LookUps(whole.stored, list(asked), list(answers))


def _add_sisters(whole: LookUps, share: float, rng: random.Random) -> LookUps:
    """With rows that are stored ones but for a size, a number or a given name, and so have no answer."""
    rows = rng.choices(whole.stored, k=round(share * len(whole.asked)))
    known = {tuple(row.items()) for row in whole.stored}
    sisters = [one for row in rows if (one := _make_sister(row, rng)) and tuple(one.items()) not in known]
    return LookUps(whole.stored, whole.asked + sisters, whole.answers + [NONE] * len(sisters))


def _make_sister(row: Row, rng: random.Random) -> Row | None:
    row = {name: text for name, text in row.items() if name not in _PERSONAL_COLUMNS}
    for column in rng.sample(_TELLING_COLUMNS, len(_TELLING_COLUMNS)):
        words = row.get(column, "").split()
        for place in rng.sample(range(len(words)), len(words)):
            word = words[place].lower()
            others = next((kind for kind in _KINDS_OF_WORD if word in kind), [])
            if re.fullmatch(r"[\d.]+[a-z]{0,2}", word) and column == "label":
                others = [re.sub(r"[\d.]+", str(rng.randrange(1, 10 ** len(word.rstrip(ascii_lowercase)))), word)]
            elif place == 0 and len(words) < 4 and (word in GIVEN_NAMES or column.endswith("_name")):
                others = [name for name in sorted(GIVEN_NAMES) if name[0] != word[0]]
            if others := [other for other in others if other != word]:
                return row | {column: " ".join([*words[:place], rng.choice(others), *words[place + 1 :]])}
    return None


def _vary_columns(whole: LookUps, rng: random.Random) -> LookUps:
    """Some rows are asked for by their label and few other cells. Some lists have their labels in an attribute.

    Rows with no answer are retyped as often as the others, or a slip would speak for a match.
    """
    asked = []
    for original in whole.asked:
        row = cases.unlabelled(generated.enter_again(original, rng, 0.85))
        share = rng.choice([0, 0.4, 1, 1] if "label" in row else [0.6, 1, 1])
        asked.append({name: text for name, text in row.items() if name == "label" or rng.random() < share} or row)
    if rng.random() >= 0.08:
        return replace(whole, asked=asked)
    stored = [row | {"called": row.get("label", ""), "label": f"r{number}"} for number, row in enumerate(whole.stored)]
    return LookUps(stored, asked, whole.answers)
