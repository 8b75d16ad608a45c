"""`relatrix match` and `relatrix dedupe`: from sheets to their duplicates, with no service to start first."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from relatrix.cli import options, output
from relatrix.cli.reading import UNPACKED_BYTES, local_options, reads_records, refusals_about
from relatrix.cli.running import await_job, reported, working
from relatrix.client._files import writing
from relatrix.embedded import local
from relatrix.schemas.duplicates import Duplicates

if TYPE_CHECKING:
    from relatrix.ingest.tables.export import Field
    from relatrix.ingest.tables.listing import Listing

_HELP = "A workbook, CSV, TSV, JSON Lines or Parquet file."
_SIDES, _SURE, _KEY_CHARACTERS = ("left", "right"), 0.9, 200

Least = Annotated[float, typer.Option(min=0, max=1, help="How likely two rows must be one thing.")]
Column = tuple["Field", Sequence[Any]]


def _output(default: str) -> Any:
    return typer.Option("--output", "-o", dir_okay=False, show_default=default, help="Its ending gives the format.")


@reads_records
def match(
    left: Annotated[Path, typer.Argument(metavar="LEFT", exists=True, dir_okay=False, help=_HELP)],
    right: Annotated[Path, typer.Argument(metavar="RIGHT", exists=True, dir_okay=False, help="Another.")],
    destination: Annotated[Path | None, _output("LEFT-matches.csv")] = None,
    min_probability: Least = 0.5,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write the rows of two sheets that are one thing, side by side. Each sheet lists a thing once."""
    destination = _destination([left, right], destination, "matches")
    with reported(as_json), writing(destination) as target:
        listings = [_read(file, how) for file in (left, right)]
        clusters, chances = _search(listings, min_probability)
        order = sorted(range(len(clusters)), key=lambda place: -chances[place])
        rows = [[clusters[place][side] for place in order] for side in (0, 1)]
        columns = [_keys(*side) for side in zip(_SIDES, listings, rows, strict=True)]
        columns.append(_numbers("probability", [round(chances[place], 4) for place in order]))
        for side, listing, chosen in zip(_SIDES, listings, rows, strict=True):
            columns += [
                (field._replace(heading=f"{side}_{field.heading}"), [cells[row] for row in chosen])
                for place, (field, cells) in enumerate(zip(listing.fields, listing.cells, strict=True))
                if place != listing.key
            ]
        _write(destination, target, columns)
    sizes, unsure = [len(listing.lines) for listing in listings], sum(chance < _SURE for chance in chances)
    said = f"Matched {len(clusters):,} of {sizes[0]:,} rows with as many of {sizes[1]:,}, and wrote {destination}."
    said += f" Check the last {unsure:,}, which are under {_SURE:.0%} likely." * bool(unsure)
    output.done(said, {"file": str(destination), "rows": sizes, "matches": len(clusters), "unsure": unsure}, as_json)


@reads_records
def dedupe(
    file: Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help=_HELP)],
    destination: Annotated[Path | None, _output("FILE-clusters.csv")] = None,
    min_probability: Least = 0.5,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write a copy of a sheet in which the rows that are one thing share a cluster number."""
    destination = _destination([file], destination, "clusters")
    with reported(as_json), writing(destination) as target:
        listing = _read(file, how)
        clusters, chances = _search([listing], min_probability)
        places = {row: place for place, rows in enumerate(clusters) for row in rows}
        rows, numbers = range(len(listing.lines)), dict[int, int]()
        things = [numbers.setdefault(places.get(row, -1 - row), len(numbers) + 1) for row in rows]
        likely = [round(chances[places[row]], 4) if row in places else None for row in rows]
        taken = {field.heading.casefold() for field in listing.fields}
        added = [_numbers(_unused("cluster", taken), things), _numbers(_unused("probability", taken), likely)]
        _write(destination, target, [*added, *zip(listing.fields, listing.cells, strict=True)])
    unsure = sum(chance < _SURE for chance in chances)
    said = f"Took {output.count(len(rows), 'row')} for {output.count(len(numbers), 'thing')}, and wrote {destination}."
    said += (
        f" Of {output.count(len(clusters), 'cluster')} with several rows, check {unsure:,} under {_SURE:.0%}."
        * bool(unsure)
    )
    counts = {"rows": len(rows), "things": len(numbers), "clusters": len(clusters), "unsure": unsure}
    output.done(said, {"file": str(destination)} | counts, as_json)


def _destination(files: list[Path], given: Path | None, word: str) -> Path:
    from relatrix.ingest.tables.export import FORMATS  # the parsers are slow to load

    if given is None:
        given = files[0].with_name(f"{files[0].stem}-{word}.csv")
        if given.exists():
            raise typer.BadParameter(f"{given} exists. To replace it, name it with -o.")
    if given.exists() and any(map(given.samefile, files)):
        raise typer.BadParameter("That is a sheet to be read. Name a new file.", param_hint="-o")
    if _format(given) not in FORMATS:
        raise typer.BadParameter(f"End its name in one of {', '.join(FORMATS)}.", param_hint="-o")
    return given


def _format(file: Path) -> str:
    return file.suffix.lower().removeprefix(".") or "csv"


def _read(file: Path, how: dict[str, Any]) -> "Listing":
    from relatrix.ingest.tables.listing import read_listing

    with refusals_about(file), file.open("rb") as source, working("Reading"):
        listing = read_listing(source, local_options(file, how | {"layout": "table"}), UNPACKED_BYTES)
    output.warn(one.model_copy(update={"detail": f"{file}: {one.detail}"}) for one in listing.warnings)
    return listing


def _search(listings: list["Listing"], least: float) -> tuple[list[list[int]], list[float]]:
    """Each cluster's rows, which for two sheets are one of each, and its probability."""
    if not all(listing.lines for listing in listings):
        return [], []
    with ExitStack() as stack:
        with working("Starting"):
            client = stack.enter_context(local())
            graph = client.graph("sheets")
            for side, listing in zip(_SIDES, listings, strict=False):
                # An attribute has one kind, and the other sheet's column of that name may have another.
                named = {
                    name: name if listings[0].kinds.get(name, kind) == kind else f"{name}:{kind}"
                    for name, kind in listing.kinds.items()
                }
                keys = listing.lines if listing.key is None else listing.cells[listing.key]
                names = [f"{side}/{row}/{str(key or '')[:_KEY_CHARACTERS]}".strip() for row, key in enumerate(keys)]
                graph.declare_attributes({named[name]: kind for name, kind in listing.kinds.items()})
                graph.add_entities(
                    {
                        "name": name,
                        "type": side,
                        "label": listing.labels[row],
                        "attributes": {
                            named[one]: values[row]
                            for one, values in listing.attributes.items()
                            if values[row] is not None
                        },
                    }
                    for row, name in enumerate(names)
                )
        scope: dict[str, Any] = {"between": _SIDES} if len(listings) > 1 else {"type": _SIDES[0]}
        job = graph.discover("duplicates", limit=1, min_probability=least, wait=False, **scope)
        found = Duplicates.model_validate(await_job(client, job, outlives=False).result)
    output.warn(found.warnings)
    return [[int(name.split("/")[1]) for name in names] for names in found.clusters], found.cluster_probabilities


def _keys(heading: str, listing: "Listing", rows: list[int]) -> Column:
    """Where a sheet has no ids, its lines' numbers."""
    if listing.key is None:
        return _numbers(heading, [listing.lines[row] for row in rows])
    return listing.fields[listing.key]._replace(heading=heading), [listing.cells[listing.key][row] for row in rows]


def _numbers(heading: str, values: Sequence[float | None]) -> Column:
    import pyarrow as pa

    from relatrix.ingest.tables.export import Field

    return Field(heading, pa.int64() if all(isinstance(value, int) for value in values) else pa.float64()), values


def _unused(heading: str, taken: set[str]) -> str:
    return _unused(f"{heading}_", taken) if heading in taken else heading


def _write(destination: Path, target: BinaryIO, columns: list[Column]) -> None:
    from relatrix.ingest.tables import export

    fields, cells = zip(*columns, strict=True)
    with refusals_about(destination):
        if _format(destination) == "xlsx":
            export.check_sheet(len(cells[0]), len(fields))
        export.write_table(target, _format(destination), destination.stem, fields, [cells])
