"""What the commands that do a whole job on a file share: their options, their paths, and running the job."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import output
from relatrix.cli.running import reported, working
from relatrix.schemas.common import Refusal
from relatrix.schemas.file_jobs import FILE_JOBS, FileReport

SHEET_HELP = "A workbook, CSV, TSV, JSON Lines or Parquet file."

SheetFile = Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help=SHEET_HELP)]
Only = Annotated[list[str] | None, typer.Option("--only", help="Change just this column. May be repeated.")]
MaxSeconds = Annotated[float | None, typer.Option(help="A limit for the learning.")]

_PART_NAMES = {
    "changes": "The changes are",
    "merged": "One row for each thing is",
    "chart": "The chart of the backtest is",
    "odd": "The odd cells are",
    "rows_to_check": "The rows to check are",
}


def output_option(default: str) -> Any:
    return typer.Option("--output", "-o", dir_okay=False, show_default=default, help="Its ending gives the format.")


def part_option(help_text: str, default: str | bool = False) -> Any:
    return typer.Option(metavar="FILE", dir_okay=False, show_default=default, help=help_text)


def run(
    job: str,
    inputs: Mapping[str, Path | str | None],
    outputs: Mapping[str, Path | None],
    parameters: Mapping[str, Any],
    how: Mapping[str, Any],
    as_json: bool,
) -> tuple[Any, dict[str, Path]]:
    """Gives the job's report, and the path of each part that it wrote.

    An input that is a text is a database's URL. `how` holds the options of an import.
    """
    from relatrix.file_jobs import catalogue, saving  # slow to load, and --help needs none of it
    from relatrix.in_process import client_errors

    files = {name: path for name, path in inputs.items() if path is not None}
    paths = _choose_paths(job, [file for file in files.values() if isinstance(file, Path)], outputs)
    with reported(as_json), client_errors():
        checked = FILE_JOBS[job].parameters.model_validate(parameters)
        for path in paths.values():
            saving.check_folder(path)
        with working("Reading"):
            sources = catalogue.read_inputs(job, files, how)
        catalogue.check_formats(job, sources, {part: path.name for part, path in paths.items()})
        try:
            with working("Learning"):
                result = catalogue.run_job(job, sources, checked)
        except Refusal as refusal:
            if refusal.problem.code == "unknown_attribute":
                raise typer.BadParameter(refusal.problem.detail, param_hint="--only") from None
            raise
        with working("Writing"):
            result.save(paths["table"], **{part: path for part, path in paths.items() if part != "table"})
    output.warn(result.report.warnings)
    return result.report, paths


def _choose_paths(job: str, inputs: list[Path], outputs: Mapping[str, Path | None]) -> dict[str, Path]:
    """Only a file that the user named is replaced, or the changes beside one."""
    from relatrix.file_jobs import new_table, results, sheets

    paths = {part: path for part, path in outputs.items() if path is not None}
    is_named = "table" in paths
    if not is_named:
        paths = {"table": inputs[0].with_name(FILE_JOBS[job].result_name(inputs[0].name))} | paths
    try:
        if FILE_JOBS[job].gives_copy:
            paths = results.with_changes_beside(paths)
        else:
            new_table.format_of(sheets.ending_of(paths["table"].name))
        results.check_paths(paths, inputs)
    except Refusal as refusal:
        raise typer.BadParameter(refusal.problem.detail) from None
    for part, path in paths.items():
        if not is_named and outputs.get(part) is None and path.exists():
            raise typer.BadParameter(f"{path} exists. To replace it, name the result with -o.")
    return paths


def show(job: str, report: FileReport, paths: Mapping[str, Path], as_json: bool) -> None:
    if as_json:
        others = {f"{part}_file": str(path) for part, path in paths.items() if part != "table"}
        output.print_json({"file": str(paths["table"]), **others, **report.model_dump()})
        return
    from relatrix.file_jobs.edited_copy import MARKING_ENDINGS
    from relatrix.file_jobs.sheets import ending_of

    for line in report.summary:
        output.say(line)
    sentences = [f"Wrote {paths['table']}."]
    if FILE_JOBS[job].gives_copy and ending_of(paths["table"].name) in MARKING_ENDINGS:
        sentences.append("Any changed cell is yellow, with a note that says how sure it is, and why.")
    sentences += [f"{_PART_NAMES[part]} in {path}." for part, path in paths.items() if part != "table"]
    output.say(" ".join(sentences))
