"""``relatrix reproduce``: the two papers' experiments, run here with no service."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from relatrix.cli import output

if TYPE_CHECKING:
    from relatrix_models.papers import PaperTable, Result

_PICTURES = (".png", ".svg", ".pdf")


class TableName(StrEnum):
    MRE_1 = "mre-1"
    MRE_2 = "mre-2"
    MRE_3 = "mre-3"
    MRE_4 = "mre-4"
    MRE_5 = "mre-5"
    DR_1 = "dr-1"
    DR_2 = "dr-2"
    DR_FIGURE = "dr-figure"
    DR_MORE = "dr-more"


def reproduce(
    table: Annotated[list[TableName] | None, typer.Option(help="Run only this table. May be repeated.")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Splits or seeds for each row.")] = 5,
    seed: Annotated[int, typer.Option(min=0, help="The first run's seed.")] = 0,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes to use.", show_default="one a core")] = None,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also draw the results, as PNG, SVG or PDF.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
) -> None:
    """Rerun the papers' experiments, and print their figures beside ours. All of them take some minutes."""
    if plot is not None:
        _check_plot(plot)
    from relatrix_models.papers import runner

    chosen = {name: each for name, each in runner.tables().items() if not table or name in table}
    console = Console(stderr=True)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
        task = bar.add_task("Training", total=None)
        results = runner.run(
            chosen, range(seed, seed + runs), workers, lambda done, total: bar.update(task, completed=done, total=total)
        )
    if as_json:
        output.print_json({"tables": [_as_json(name, chosen[name], rows) for name, rows in results.items()]})
    else:
        for name, rows in results.items():
            _print(chosen[name], rows, runs)
    if plot is not None:
        from relatrix_models.papers.plot import plot as draw

        try:
            draw(chosen, results, plot)
        except OSError as error:
            output.tell(f"The plot could not be written to {plot}: {error.strerror}.", "red")
            raise typer.Exit(1) from error


def _check_plot(file: Path) -> None:
    """Before the minutes of work, not after."""
    if file.suffix.lower() not in _PICTURES:
        raise typer.BadParameter(f"Give a file name that ends in {', '.join(_PICTURES)}.", param_hint="--plot")
    if not file.parent.is_dir():
        raise typer.BadParameter(f"The folder {file.parent} does not exist. Create it first.", param_hint="--plot")
    if find_spec("matplotlib") is None:
        raise typer.BadParameter("Plotting needs matplotlib. Install it with pip, then try again.", param_hint="--plot")


def _as_json(name: str, table: "PaperTable", results: "list[Result]") -> dict[str, Any]:
    rows = [
        {"row": result.experiment.row, "fusion": result.experiment.fusion, "published": result.experiment.published}
        | {preset: {"mean": result.mean(preset), "runs": runs} for preset, runs in result.runs.items()}
        for result in results
    ]
    return {"name": name, "title": table.title, "measure": table.measure, "rows": rows}


def _print(table: "PaperTable", results: "list[Result]", runs: int) -> None:
    rows: list[tuple[str, list[float | None]]] = []
    for result in results:
        experiment = result.experiment
        name = experiment.row + (f", fusion {experiment.fusion}" if experiment.fusion else "")
        rows.append((name, [experiment.published, result.mean("paper"), result.mean("auto")]))
    if table.measure == "errors":
        rows.append(("Sum", [sum(figures[column] or 0 for _, figures in rows) for column in range(3)]))
    output.say(table.title, "bold")
    output.table(
        (f"Mean {table.measure} in {output.count(runs, 'run')}", "Published", "Preset paper", "Preset auto"),
        ([name, *(None if figure is None else f"{figure:.1f}" for figure in figures)] for name, figures in rows),
    )
    output.say("")
