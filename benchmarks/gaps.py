"""Real gaps, over HTTP with no options: Chinook's genre gone from a fifth of the albums, and penguins as facts."""

import argparse
import csv
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from math import prod
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import httpx

from benchmarks.harness import batch, post_facts, run_job, service
from tests.support.calls import REFERENCE_DATA, ok

LEADS = {"links": 0.03, "database": 0.07}  # over the artist's commonest genre
WIDEST_MISCALIBRATION = 0.1
TRACKS = "SELECT TrackId, AlbumId, ArtistId, GenreId FROM Track JOIN Album USING (AlbumId)"


def first_answers(http: httpx.Client, graph: str, subjects: list[str], relation: str) -> list[dict]:
    queries = [{"subject": subject, "relation": relation, "limit": 1} for subject in subjects]
    return [result["answers"][0] for result in batch(http, graph, "query", "queries", queries)]


def without_genres(seed: int, file: Path) -> tuple[dict[int, int], float]:
    """Write the database with its gaps. Gives the hidden genres, and the accuracy of the artist's commonest."""
    shutil.copyfile(REFERENCE_DATA / "tables" / "chinook.sqlite", file)
    with closing(sqlite3.connect(file)) as database, database:
        tracks = database.execute(TRACKS).fetchall()
        albums = sorted({album for _, album, _, _ in tracks})
        gone = set(random.Random(seed).sample(albums, len(albums) // 5))
        database.executemany("UPDATE Track SET GenreId = NULL WHERE AlbumId = ?", [(album,) for album in gone])
    kept, hidden = ([track for track in tracks if (track[1] in gone) == wanted] for wanted in (False, True))

    def commonest(artist: int) -> int:
        return Counter([one[3] for one in kept if one[2] == artist] or [one[3] for one in kept]).most_common(1)[0][0]

    return {one[0]: one[3] for one in hidden}, mean(commonest(artist) == genre for _, _, artist, genre in hidden)


def chinook(http: httpx.Client, how: str, seed: int) -> tuple[float, float, float, float]:
    """The first answer's accuracy, the rule's, the mean probability, and the accuracy that training reported."""
    graph = f"{how}-{seed}"
    with TemporaryDirectory() as folder:
        hidden, rule = without_genres(seed, file := Path(folder) / "chinook.sqlite")
        ok(http.post(f"/v1/graphs/{graph}/imports", params={"filename": file.name}, content=file.read_bytes()))
    if how == "links":
        links, graph = http.get(f"/v1/graphs/{graph}/export").content, f"{graph}-alone"
        ok(http.post(f"/v1/graphs/{graph}/imports", params={"filename": "links.csv"}, content=links))
    result = run_job(http, f"/v1/graphs/{graph}/train")["result"]
    answers = first_answers(http, graph, [f"Track/{track}" for track in hidden], "Track.GenreId")
    right = mean(answer["name"] == f"Genre/{genre}" for answer, genre in zip(answers, hidden.values(), strict=True))
    reported = next(gap["hits_at_1"] for gap in result["metrics"]["gaps"] if gap["relation"] == "Track.GenreId")
    figures = right, rule, mean(answer["probability"] for answer in answers), reported
    print(f"{how}, split {seed}:", *(f"{figure:.3f}" for figure in figures), f"{result['seconds']:.0f} s", flush=True)
    return figures


def penguins(http: httpx.Client, seed: int) -> tuple[float, float, float, float]:
    """The first species' accuracy, naive Bayes's, its mean probability, and the share of lengths that are lengths."""
    with (REFERENCE_DATA / "tables" / "penguins.csv").open(encoding="utf-8") as file:
        rows = {f"row {number}": row for number, row in enumerate(csv.DictReader(file))}
    graph, rng = f"penguins-{seed}", random.Random(seed)
    blank = {name: rng.sample(list(rows), len(rows) // 5) for name in ("species", "bill_length_mm")}
    cells = [(name, column, value) for name, row in rows.items() for column, value in row.items() if value]
    post_facts(http, graph, cells := [cell for cell in cells if cell[0] not in blank.get(cell[1], ())])
    run_job(http, f"/v1/graphs/{graph}/train")
    species, lengths = (first_answers(http, graph, names, column) for column, names in blank.items())
    sizes = Counter(value for _, column, value in cells if column == "species")
    counts = Counter((rows[name]["species"], *cell) for name, *cell in cells if name not in blank["species"])

    def by_bayes(name: str) -> str:
        own = [cell[1:] for cell in cells if cell[0] == name]
        return max(sizes, key=lambda s: sizes[s] * prod((counts[s, *cell] + 0.5) / (sizes[s] + 10) for cell in own))

    figures = (
        mean(one["name"] == rows[name]["species"] for one, name in zip(species, blank["species"], strict=True)),
        mean(by_bayes(name) == rows[name]["species"] for name in blank["species"]),
        mean(one["probability"] for one in species),
        mean(one["name"] in {row["bill_length_mm"] for row in rows.values()} for one in lengths),
    )
    print(f"penguins, split {seed}:", *(f"{figure:.3f}" for figure in figures), flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["penguins", *LEADS])
    parser.add_argument("--splits", type=int, nargs="+", default=list(range(5)))
    arguments = parser.parse_args()
    with service() as http:
        met = []
        if "penguins" in arguments.tasks:
            print("Accuracy, naive Bayes's accuracy, mean probability, bill lengths offered")
            right, bayes, chance, fitting = map(mean, zip(*(penguins(http, n) for n in arguments.splits), strict=True))
            print(f"penguins, mean: {right:.3f} {bayes:.3f} {chance:.3f} {fitting:.3f}")
            met.append(abs(right - chance) <= WIDEST_MISCALIBRATION and fitting == 1)
        for how in (task for task in arguments.tasks if task in LEADS):
            print("Accuracy, the rule's accuracy, mean probability, reported accuracy, time")
            right, rule, chance, reported = map(
                mean, zip(*(chinook(http, how, n) for n in arguments.splits), strict=True)
            )
            print(f"{how}, mean: {right:.3f} {rule:.3f} {chance:.3f} {reported:.3f}")
            met.append(right - rule >= LEADS[how] and abs(right - chance) <= WIDEST_MISCALIBRATION)
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
