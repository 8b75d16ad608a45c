"""Made-up sets, built from the words of the public ones. Each function gives rows, and each row's true thing."""

import itertools
import random

from benchmarks.matching.reference import Row, read

Generated = tuple[list[Row], list[int]]


def misspell(text: str, rng: random.Random, rate: float = 0.15) -> str:
    """Each word of four letters or more has one letter dropped or changed, with this probability."""
    words = text.split()
    for position, word in enumerate(words):
        if len(word) > 3 and rng.random() < rate:
            at = rng.randrange(len(word))
            letters = "0123456789" if word[at].isdigit() else ["", *"aeilnorst"]
            words[position] = word[:at] + rng.choice(letters) + word[at + 1 :]
    return " ".join(words)


def _shuffled(rows: list[Row], things: list[int], rng: random.Random) -> Generated:
    order = rng.sample(range(len(rows)), len(rows))
    return [rows[row] for row in order], [things[row] for row in order]


def _zipf(values: list[str], rng: random.Random, count: int, offset: float) -> list[str]:
    """Draws in which the first values are the commonest, the more so the lower the offset."""
    return rng.choices(values, [1 / (rank + offset) for rank in range(len(values))], k=count)


def _people_columns() -> dict[str, list[str]]:
    rows = read("records/febrl/febrl.csv")
    return {name: list(dict.fromkeys(row[name] for row in rows if row[name])) for name in rows[0]}


def customers(count: int, seed: int = 0, names: int = 2000) -> Generated:
    """People with addresses, and up to so many surnames. A tenth of the rows are second entries, with slips."""
    rng = random.Random(seed)
    known = _people_columns()
    people = count - count // 10
    given_names = _zipf(known["given_name"], rng, people, 10)
    surnames = _zipf(known["surname"][:names], rng, people, 50)
    towns = _zipf(known["suburb"], rng, people, 3)
    rows = [
        {
            "name": f"{given} {surname}",
            "email": f"{given}.{surname}{rng.randrange(1000)}@example.org".replace(" ", ""),
            "street": f"{rng.randrange(1, 300)} {rng.choice(known['address_1'])}",
            "town": town,
            "born": str(rng.randrange(1940, 2005)),
        }
        for given, surname, town in zip(given_names, surnames, towns, strict=True)
    ]
    for row in rows[: count // 10]:
        again = {name: "" if rng.random() < 0.1 else misspell(cell, rng) for name, cell in row.items()}
        rows.append(again | {"name": misspell(row["name"], rng)})
    return _shuffled(rows, [*range(people), *range(count // 10)], rng)


def namesakes(count: int, seed: int = 0, names: int = 2000) -> Generated:
    """People with few different names, each entered about ten times, with many blanks, slips and wrong values."""
    rng = random.Random(seed)
    known = _people_columns()
    common = ["john", "william", "thomas", "george", "james", "mary", "robert", "charles", "henry", "edward"]

    def often_first(last: int) -> int:
        return rng.choice([1, rng.randrange(1, last + 1)])

    def inward_code() -> str:
        return f"{rng.randrange(9)}{rng.choice('abdefg')}{rng.choice('hjlnpq')}"

    pools = {
        "first_name": _zipf(common + known["given_name"][:400], rng, count, 1),
        "surname": _zipf(known["surname"][:names], rng, count, 30),
        "dob": [f"{rng.randrange(1750, 1900)}-{often_first(12):02}-{often_first(28):02}" for _ in range(count)],
        "birth_place": _zipf(known["suburb"], rng, count, 2),
        "postcode": [f"{rng.choice('bcelmns')}{rng.randrange(1, 99)} {inward_code()}" for _ in range(count)],
        "gender": rng.choices(["male", "female"], [4, 1], k=count),
        "occupation": _zipf(known["address_2"][:300], rng, count, 1),
    }
    rows: list[Row] = []
    things: list[int] = []
    for thing in itertools.count():
        for copy in range(rng.randrange(1, 20)):
            row = {}
            for name, pool in pools.items():
                cell = rng.choice(pool) if rng.random() < 0.012 * copy else misspell(pool[thing], rng, 0.025 * copy)
                row[name] = "" if rng.random() < (0.005 if "name" in name else 0.035) * copy else cell
            rows.append(row)
            things.append(thing)
        if len(rows) >= count:
            return _shuffled(rows[:count], things[:count], rng)
    raise AssertionError


def register(seed: int = 0, count: int = 2200) -> Generated:
    """People with common names, and little else but a date of birth. A second entry has a slip or two."""
    rng = random.Random(seed)
    known = _people_columns()
    given_names = _zipf(known["given_name"][: rng.choice([150, 700])], rng, count, rng.choice([5, 30]))
    surnames = _zipf(known["surname"][: rng.choice([100, 400, 1500])], rng, count, rng.choice([5, 30]))
    towns = _zipf(known["suburb"][:200], rng, count, 3)
    further = rng.choice([[], [], ["sex"], ["town"], ["middle_name"]])
    has_one_date = rng.random() < 0.3
    rows = []
    for given_name, surname, town in zip(given_names, surnames, towns, strict=True):
        year, month, day = rng.randrange(1925, 2010), rng.randrange(1, 13), rng.randrange(1, 29)
        in_parts = {"year": str(year), "month": str(month), "day": str(day)}
        born = {"born": f"{year}-{month:02}-{day:02}"} if has_one_date else in_parts
        middle_name = rng.choice(given_names) if rng.random() < 0.15 else ""
        others = {"sex": "fm"[len(given_name) % 2], "town": town, "middle_name": middle_name}
        rows.append({"first_name": given_name, "surname": surname} | born | {name: others[name] for name in further})

    things = list(range(count))
    for thing in rng.sample(things, count // rng.choice([4, 10])):
        row = dict(rows[thing])
        for name in rng.sample(["first_name", "surname", *row], rng.choice([1, 1, 1, 2])):
            row[name] = misspell(row[name], rng, 1) if len(row[name]) > 3 else rng.choice(rows)[name]
        rows.append(row)
        things.append(thing)
    return _shuffled(rows, things, rng)


def letterheads(seed: int = 0) -> Generated:
    """One text: an organisation, up to 80 times, with or without a department, a street, a town and a country."""
    rng = random.Random(seed)
    known = _people_columns()
    kinds = ["{} Hospital", "College of {}", "{} Medical Center", "{} State College", "{} Institute", "{} Inc", "{}"]
    subjects = ["Surgery", "Internal Medicine", "Medicine", "Nursing and Public Health", "Radiology", "Biology"]
    units = ["Department of", "Dept. of", "School of", "Division of"]
    countries = ["Australia", "Canada", "India", "France", "Spain", "New Zealand", "Chile", "Kenya"]
    towns = known["suburb"][: rng.choice([60, 600])]
    country_of = dict(zip(towns, _zipf(countries, rng, len(towns), 0.5), strict=True))
    homes = {}
    for town in _zipf(towns, rng, 300, 5):
        homes[rng.choice(kinds).format(rng.choice([town, rng.choice(known["surname"])]))] = town

    share_with_unit = rng.choice([0, 0.3, 0.7])
    rows: list[Row] = []
    things: list[int] = []
    for thing, (name, town) in enumerate(homes.items()):
        street = f"{rng.randrange(1, 900)} {rng.choice(known['address_1'])}"
        postcode = str(rng.randrange(10_000, 99_999))
        for _ in range(min(int(2 * rng.paretovariate(0.9)) - 1, 80)):
            unit = f"{rng.choice(units)} {_zipf(subjects, rng, 1, 0.3)[0]}"
            shares = {
                unit: share_with_unit,
                name: 1,
                street: 0.2,
                f"{town} ": 0.6,
                postcode: 0.2,
                country_of[town]: 0.5,
            }
            parts = [part for part, share in shares.items() if rng.random() < share]
            rows.append({"name": misspell(", ".join(parts), rng, 0.02)})
            things.append(thing)
    return _shuffled(rows, things, rng)


def citations(seed: int = 0) -> Generated:
    """150 papers, cited up to 200 times each, with initials, short titles, slips and blanks."""
    rng = random.Random(seed)
    papers = sorted(read("records/dblp-acm/acm.csv"), key=lambda row: row["authors"])
    papers = [row for row in papers if row["authors"] and row["year"]][200 * seed + 300 :][:150]
    rows: list[Row] = []
    things: list[int] = []
    for thing, paper in enumerate(papers):
        pages = rng.randrange(1, 600)
        for _ in range(min(int(2 * rng.paretovariate(0.8)) - 1, 200)):
            authors = [name.split() for name in paper["authors"].split(", ") if name.strip()]
            style = rng.choice(["{0} {1}", "{0[0]}. {1}", "{1}, {0[0]}."])
            title = paper["title"].split()
            venue = paper["venue"].split()
            row = {
                "authors": ", ".join(style.format(name[0], name[-1]) for name in authors[: rng.choice([1, 9, 9, 9])]),
                "title": misspell(" ".join(word for word in title if rng.random() > 0.04), rng, 0.03),
                "venue": rng.choice(["", "In Proc. ", "Proceedings of "])
                + " ".join(word[: rng.choice([4, 20, 20])] for word in venue),
                "year": rng.choice([paper["year"][:4]] * 8 + ["", str(int(paper["year"][:4]) + 1)]),
                "pages": rng.choice(["", f"pp. {pages}-{pages + 11}", f"{pages}-{pages + 11}"]),
            }
            rows.append(row)
            things.append(thing)
    return _shuffled(rows, things, rng)


def films(seed: int = 0) -> Generated:
    """Titles with remakes and sequels, which are distinct. One row in eight is a second entry."""
    rng = random.Random(seed)
    titles = rng.sample([row["title"].split(" (")[0] for row in read("lookups/Song/master.csv")], 2000)
    directors = rng.sample([row["authors"].split(", ")[0] for row in read("records/dblp-acm/dblp.csv")], 700)

    def film(title: str, director: str) -> Row:
        year = rng.randrange(1950, 2020)
        genre = rng.choice(["Drama", "Drama", "Comedy", "Action", "Horror"])
        return {
            "title": title,
            "director": director,
            "year": str(year),
            "genre": genre,
            "minutes": str(rng.randrange(80, 150)),
        }

    rows = [film(title, rng.choice(directors)) for title in titles]
    rows += [film(row["title"], rng.choice(directors)) for row in rows[:100]]
    for row in rows[100:250]:
        sequel = film(f"{row['title']} {rng.choice(['2', 'II', 'Returns'])}", row["director"])
        rows.append(sequel | {"genre": row["genre"], "year": str(int(row["year"]) + rng.randrange(1, 5))})
    things = list(range(len(rows)))
    for thing in rng.sample(things, 300):
        row = rows[thing]
        again = {
            "title": misspell(row["title"].removeprefix("The "), rng, 0.1) + rng.choice(["", "", "", " (film)"]),
            "director": rng.choice([row["director"], row["director"], row["director"].split(" ")[-1], ""]),
            "minutes": rng.choice([row["minutes"], str(int(row["minutes"]) + 1), ""]),
        }
        rows.append(row | again)
        things.append(thing)
    return _shuffled(rows, things, rng)


def catalogue(seed: int = 0) -> Generated:
    """Products in several sizes and colours, which have columns of their own. One row in ten is a second entry."""
    rng = random.Random(seed)
    rows = []
    for product in rng.sample(read("records/abt-buy/abt.csv"), 150):
        shared = {
            "name": product["name"],
            "description": product["description"][-150:],
            "price": str(rng.randrange(9, 200)),
        }
        for colour in rng.sample(["Black", "White", "Red", "Navy"], rng.randrange(1, 3)):
            rows += [shared | {"size": size, "colour": colour} for size in ("S", "M", "L")]
    things = list(range(len(rows)))
    for thing in rng.sample(things, len(rows) // 10):
        rows.append(
            rows[thing]
            | {
                "name": misspell(rows[thing]["name"].split(" - ")[0], rng)
                + " - "
                + rows[thing]["name"].split(" - ")[-1]
            }
        )
        things.append(thing)
    return _shuffled(rows, things, rng)


def firms(seed: int = 0) -> Generated:
    """Names alone, misspelt and with legal forms, in clusters of up to 150."""
    rng = random.Random(seed)
    forms = ["", "Inc", "Inc.", "LLC", "Corp", "Corporation", "Ltd", "International", "USA"]
    rows: list[Row] = []
    things: list[int] = []
    for thing, master in enumerate(rng.sample(read("lookups/Venue/master.csv"), 150)):
        for _ in range(min(int(2 * rng.paretovariate(0.8)) - 1, 150)):
            rows.append({"name": misspell(f"{master['title']} {rng.choice(forms)}", rng)})
            things.append(thing)
    return _shuffled(rows, things, rng)


def mailing_list(seed: int = 0) -> Generated:
    """Names alone. One in ten is there again with a slip."""
    rng = random.Random(seed)
    names = rng.sample([row["title"] for row in read("lookups/Hospital/master.csv")], 1500)
    again = [misspell(name, rng, 0.4) for name in names[:150]]
    return _shuffled([{"name": name} for name in names + again], [*range(1500), *range(150)], rng)


def applicants(seed: int = 0) -> Generated:
    """Firms' names as in ``firms``, each beside some of that firm's many partners and subjects."""
    rng = random.Random(seed)
    partners = _people_columns()["surname"]
    rows, things = firms(seed)
    spellings = {
        thing: [row["name"] for row, other in zip(rows, things, strict=True) if other == thing] for thing in set(things)
    }
    for row, thing in zip(rows, things, strict=True):
        row["name"] = _zipf(spellings[thing], rng, 1, 0.2)[0]
        row["partners"] = "; ".join(partners[(37 * thing + rng.randrange(120)) % len(partners)] for _ in range(3))
        row["subjects"] = "; ".join(f"S{(7 * thing + rng.randrange(12)) % 90}X" for _ in range(rng.randrange(2, 5)))
    return rows, things


def households(seed: int = 0) -> Generated:
    """People who share a surname, an address and a telephone. Some are entered twice, and some of those have moved."""
    rng = random.Random(seed)
    known = _people_columns()
    given_names = known["given_name"][: rng.choice([40, 400])]
    surnames = known["surname"][: rng.choice([60, 1000])]
    towns = known["suburb"][: rng.choice([6, 200])]

    def home() -> Row:
        phone = f"{rng.randrange(200, 999)}-{rng.randrange(200, 999)}-{rng.randrange(1000, 9999)}"
        return {
            "address": f"{rng.randrange(1, 200)} {rng.choice(known['address_1'][:300])}",
            "town": rng.choice(towns),
            "phone": phone,
        }

    rows = []
    for _ in range(600):
        shared = {"surname": rng.choice(surnames)} | home()
        for given_name in rng.sample(given_names, rng.choice([1, 1, 1, 2, 2, 4])):
            born = f"{rng.randrange(1940, 2015)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}"
            rows.append({"first_name": given_name, "born": born} | shared)
    things = list(range(len(rows)))
    for thing in rng.sample(things, len(rows) // 4):
        row = rows[thing]
        change = rng.choice([home(), {"first_name": row["surname"], "surname": row["first_name"]}, *[{}] * 3])
        rows.append(row | change if change else enter_again(row, rng))
        things.append(thing)
    return _shuffled(rows, things, rng)


def range_of_products(seed: int = 0) -> Generated:
    """Several makers' versions of the same goods, in sizes that stand in the name. One row in six is a second entry."""
    rng = random.Random(seed)
    makers = rng.sample(_people_columns()["surname"], rng.choice([4, 12]))
    goods = [row["name"].split(" - ")[0].split()[-2:] for row in rng.sample(read("records/abt-buy/abt.csv"), 25)]
    sizes = [
        ["1 kg", "2 kg", "5 kg"],
        ["330 ml", "1 l"],
        ["S", "M", "XL"],
        ["2 m", "2.5 m", "25 m"],
        ["Red", "Black"],
        [""],
    ]
    rows = []
    for item in dict.fromkeys(" ".join(words) for words in goods):
        own_sizes = rng.choice(sizes)
        for maker in rng.sample(makers, rng.randrange(1, len(makers))):
            price = rng.randrange(200, 9000)
            for size in own_sizes:
                price += rng.choice([0, rng.randrange(900)])
                rows.append({"name": f"{maker} {item} {size}".strip(), "maker": maker, "price": f"{price / 100:.2f}"})
    things = list(range(len(rows)))
    for thing in rng.sample(things, len(rows) // 5):
        rows.append(enter_again(rows[thing], rng))
        things.append(thing)
    return _shuffled(rows, things, rng)


def systematic_names(seed: int = 0) -> Generated:
    """Distinct things whose names combine a few words, as parts' or dishes' do. One row in twelve is a second entry."""
    rng = random.Random(seed)
    labels = {row["label"] for row in read("graphs/wn18rr/entities.tsv")[:9000]}
    words = iter(rng.sample(sorted(label for label in labels if label.isalpha()), 900))

    def phrases(count: int, most_words: int) -> list[str]:
        return [" ".join(itertools.islice(words, rng.randint(1, most_words))) for _ in range(count)]

    ranges = phrases(rng.choice([2, 6, 25]), 3)
    items = phrases(rng.choice([30, 150]), 2)
    styles = phrases(rng.choice([3, 15]), 1)
    extras = [f"with {phrase}" for phrase in phrases(rng.choice([5, 40]), 2)]
    share_styled, share_with_extra = rng.choice([0, 0.3, 1]), rng.choice([0.3, 0.7, 1])
    kinds = {}
    for kind, item in zip(_zipf(ranges, rng, 1800, 1), _zipf(items, rng, 1800, 10), strict=True):
        style = rng.choice(styles) if rng.random() < share_styled else ""
        extra = rng.choice(extras) if rng.random() < share_with_extra else ""
        kinds[" ".join(f"{kind} {style} {item} {extra}".split())] = kind.split()[0]
    rows = [{"name": name, "kind": kind} for name, kind in kinds.items()]
    things = list(range(len(rows)))
    for thing in rng.sample(things, len(rows) // 11):
        rows.append(rows[thing] | {"name": misspell(rows[thing]["name"], rng, 0.25)})
        things.append(thing)
    return _shuffled(rows, things, rng)


def sister_products(seed: int = 0) -> tuple[Generated, Generated]:
    """Two shops' lists. For some products, the second has instead a sister: the next model, or another size."""
    rng = random.Random(seed)
    makers = rng.sample(_people_columns()["surname"], 20)
    goods = [row["name"].split(" - ")[0].split()[-1] for row in rng.sample(read("records/abt-buy/abt.csv"), 30)]
    share_of_sisters = rng.choice([0.1, 0.25, 0.5])
    ours, theirs, their_things = [], [], []
    for thing in range(rng.choice([30, 80, 400])):
        maker, item, unit = rng.choice(makers), rng.choice(goods), rng.choice(["kg", "cm", "TB", "V"])
        series = "".join(rng.choices("BDGKMRTX", k=rng.randrange(1, 4)))
        model, size, price = rng.randrange(100, 3000), rng.choice([2, 12, 40]), rng.uniform(10, 400)
        ours.append({"name": f"{maker} {item} {series}-{model} {size} {unit}", "price": f"{price:.2f}"})
        is_sister = rng.random() < share_of_sisters
        if is_sister:
            model, size = rng.choice(
                [(model + 1, size), (model + 100, size), (model, size * 2), (model + 10, size + 3)]
            )
            price *= rng.uniform(1, 1.5)
        price *= rng.uniform(0.92, 1.08)
        theirs.append({"name": f"{item} {size}{unit} by {maker} ({series}{model})", "price": f"{price:.2f}"})
        their_things.append(-1 - thing if is_sister else thing)
    return (ours, list(range(len(ours)))), (theirs, their_things)


def enter_again(row: Row, rng: random.Random, care: float = 0.75) -> Row:
    """The row as somebody else might enter it. Each cell is copied exactly with the probability ``care``."""
    again = {name: cell if rng.random() < care else _retype(cell, rng) for name, cell in row.items()}
    filled = sum(map(bool, again.values()))
    return again if 2 * filled > sum(map(bool, row.values())) else row


def _retype(cell: str, rng: random.Random) -> str:
    words = cell.split()
    if not words or rng.random() < 0.2:
        return ""
    if not any(map(str.isalpha, cell)):
        return misspell(cell, rng, 0.3)
    at = rng.randrange(len(words))
    if not words[at].isalpha() or len(words[at]) < 4:
        return misspell(cell, rng, 0.2)
    changes = [[*words[:at], misspell(words[at], rng, 1), *words[at + 1 :]]] * 4
    if len(words) > 1:
        changes += [
            [*words[:at], words[at][: rng.choice([1, 3, 4])] + ".", *words[at + 1 :]],
            [words[-1] + ",", *words[:-1]],
        ]
    if len(words) > 3:
        changes.append([*words[:at], *words[at + 1 :]])
    return " ".join(rng.choice(changes))
