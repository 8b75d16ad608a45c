"""Commands about comparators, which learn a relation between two vectors."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import jobs, options, output
from relatrix.cli.running import ExitCode, complain, connected
from relatrix.client import DEFAULT_URL, Failure, RelatrixError
from relatrix.schemas.comparators import Fusion
from relatrix.schemas.jobs import Preset

ComparatorName = Annotated[str, typer.Argument(metavar="NAME", help="The comparator's name.")]
_SIDES = ("left", "right")


def train_comparator(
    name: ComparatorName,
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="Pairs with `left`, `right` and `label`."),
    ],
    fusion: Annotated[Fusion, typer.Option(help="Where the differences join the network.")] = "mid",
    preset: Annotated[Preset, typer.Option(help="`paper` is the paper's exact procedure.")] = "auto",
    seed: options.Seed = 0,
    wait: options.Wait = True,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn a relation between two vectors from labelled pairs."""
    with connected(url, key, as_json) as client:
        job = client.comparator(name).train(_pairs(file, "label"), fusion=fusion, preset=preset, seed=seed, wait=False)
        jobs.show(client, job, wait, as_json)


def compare(
    name: ComparatorName,
    pair: Annotated[tuple[str, str] | None, typer.Argument(metavar="LEFT RIGHT", help="Two vectors, as 0,1,1.")] = None,
    file: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Judge every pair in it.")] = None,
    model_version: options.Pin = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether a comparator's relation holds for a pair of vectors, or for each one in a file."""
    if (pair is None) == (file is None):
        raise typer.BadParameter("Give either two vectors or --file.")
    with connected(url, key, as_json) as client:
        pairs = _pairs(file) if file else [dict(zip(_SIDES, map(_vector, pair or ()), strict=True))]
        results = client.comparator(name).compare(pairs, model_version=model_version)
    if as_json:
        output.print_json({"results": results} if file else results[0])
    else:
        judged = (
            (one.error.code, None) if isinstance(one, Failure) else (one.holds, output.probability(one.probability))
            for one in results
        )
        output.table(("Pair", "Holds", "Probability"), ((at, *one) for at, one in enumerate(judged, 1)))
    failures = [(at, result.error) for at, result in enumerate(results, 1) if isinstance(result, Failure)]
    for at, problem in failures:
        complain(f"Pair {at}: {problem.detail}", problem.code, None, None)
    if failures:
        raise typer.Exit(ExitCode.REFUSED)


def comparators(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only this comparator.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete it, with all its versions.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the comparators, or show or delete one."""
    if name is None and delete:
        raise typer.BadParameter("Name the comparator to delete.")
    with connected(url, key, as_json) as client:
        if name is None:
            found = list(client.comparators())
            rows = [(one.name, one.model_version, one.length, one.fusion, one.created_at) for one in found]
            output.listing(found, ("Comparator", "Version", "Length", "Fusion", "Created"), rows, as_json)
            return
        summary = client.comparator(name).summary()
        if delete:
            if not yes:
                typer.confirm(f"Delete {name}, with every version?", abort=True, err=True)
            client.comparator(name).delete()
            output.done(f"Deleted {name}.", {"deleted": name}, as_json)
        elif as_json:
            output.print_json(summary)
        else:
            output.record(summary.model_dump())


def _vector(text: str) -> list[float]:
    try:
        return [float(number) for number in text.strip("[] ").split(",")]
    except ValueError:
        raise typer.BadParameter(f"A vector is numbers with commas between them, but got {text!r}.") from None


def _pairs(file: Path, *others: str) -> list[dict[str, Any]]:
    """The service checks the values, and names the pair that is wrong."""
    try:
        rows = _rows(file)
    except ValueError as error:
        raise RelatrixError("unreadable_file", f"{file}: {error}") from error
    pairs = []
    for place, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        given = {name.strip().lower(): value for name, value in row.items()} if isinstance(row, dict) else {}
        pair = {name: given.get(name) for name in others}
        for side in _SIDES:
            numbers = [value for name, value in given.items() if name.startswith(side)]
            pair[side] = given[side] if isinstance(given.get(side), list) else numbers or None
        if lacking := [name for name, value in pair.items() if value is None]:
            raise RelatrixError("unreadable_file", f"{file}: pair {place} has no `{lacking[0]}`.")
        pairs.append(pair)
    return pairs


def _rows(file: Path) -> Any:
    from pyarrow import csv, parquet  # slow to load

    match file.suffix.lower():
        case ".json":
            content = json.loads(file.read_bytes())
            return content.get("pairs", content) if isinstance(content, dict) else content
        case ".jsonl":
            return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
        case ".parquet":
            table = parquet.read_table(file)
        case ".csv" | ".tsv" as ending:
            table = csv.read_csv(file, parse_options=csv.ParseOptions(delimiter="," if ending == ".csv" else "\t"))
        case _:
            raise ValueError(
                "pairs are read from json, jsonl, csv, tsv or parquet. Give the file one of those endings."
            )
    if len({name.strip().lower() for name in table.column_names}) < table.num_columns:
        raise ValueError("two columns have one heading. Number them, as in left1 and left2.")
    return table.to_pylist()
