"""Commands that start a job: train, extend, evaluate and discover."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from relatrix.cli import jobs, options
from relatrix.cli.duplicates import Between
from relatrix.cli.reading import read_local_facts, reads_files
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL
from relatrix.schemas.jobs import Discovery, Preset, Side


def _model_option(help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Model options (the preset chooses those left out)")


@reads_files
def train(
    graph: options.GraphName,
    preset: Annotated[Preset, typer.Option(help="`paper` is the paper's exact procedure.")] = "auto",
    seed: options.Seed = 0,
    max_seconds: Annotated[float | None, typer.Option(help="A time limit. By default there is none.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to train.")] = "auto",
    workers: Annotated[int, typer.Option(help="How many workers share the training.")] = 1,
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", metavar="NAME", help="A relation or attribute that matters most. May be repeated."),
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A file of true facts, not stored, like those to be predicted."),
    ] = None,
    activate: Annotated[
        bool | None,
        typer.Option(
            "--activate/--no-activate",
            help="Let the new version answer questions.",
            show_default="unless the active one is clearly better",
        ),
    ] = None,
    if_better: Annotated[
        bool, typer.Option("--if-better", help="Activate it only if it beats the active model on held-out data.")
    ] = False,
    wait: options.Wait = True,
    model: Annotated[Literal["mre", "lre"], _model_option("In `lre` entities are vectors.")] = "mre",
    form: Annotated[Literal["dense", "block_diagonal"] | None, _model_option("The matrices' form.")] = None,
    score: Annotated[Literal["distance", "inner_product"] | None, _model_option("How a fact is scored.")] = None,
    matrix_size: Annotated[int | None, _model_option("The side of a dense matrix or of one block.")] = None,
    blocks: Annotated[int | None, _model_option("How many blocks a matrix has.")] = None,
    epochs: Annotated[int | None, _model_option("Passes over the facts.")] = None,
    learning_rate: Annotated[float | None, _model_option("The optimiser's step size.")] = None,
    regularization: Annotated[float | None, _model_option("The penalty's weight.")] = None,
    restarts: Annotated[int | None, _model_option("Random starts, on small graphs.")] = None,
    rules: Annotated[bool, _model_option("Rank by rules and the other signals too.", "--rules/--no-rules")] = True,
    text: Annotated[bool, _model_option("Read names, labels and text attributes.", "--text/--no-text")] = True,
    *,
    how: dict[str, Any],
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn a new model version from the stored facts."""
    if if_better and activate is False:
        raise typer.BadParameter("Give only one of --if-better and --no-activate.")
    with connected(url, key, as_json) as client:
        job = client.graph(graph).train(
            wait=False,
            preset=preset,
            seed=seed,
            max_seconds=max_seconds,
            device=device,
            workers=workers,
            targets=targets or [],
            validation=read_local_facts(validation, how) if validation else (),
            activate="if_better" if if_better else activate,
            model=model,
            form=form,
            score=score,
            matrix_size=matrix_size,
            blocks=blocks,
            epochs=epochs,
            learning_rate=learning_rate,
            regularization=regularization,
            restarts=restarts,
            rules=rules,
            text=text,
        )
        jobs.show(client, job, wait, as_json)


def extend(
    graph: options.GraphName,
    mode: Annotated[
        Literal["frozen", "finetune"], typer.Option(help="`finetune` also takes in changed facts about old names.")
    ] = "frozen",
    seed: options.Seed = 0,
    activate: options.Activate = True,
    wait: options.Wait = True,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Teach the active model new names, without a full retrain."""
    with connected(url, key, as_json) as client:
        jobs.show(
            client, client.graph(graph).extend(mode=mode, seed=seed, activate=activate, wait=False), wait, as_json
        )


@reads_files
def evaluate(
    graph: options.GraphName,
    file: options.FactsFile,
    filters: Annotated[
        list[Path] | None,
        typer.Option("--filter", exists=True, dir_okay=False, help="A file of more true facts. May be repeated."),
    ] = None,
    side: Annotated[Side | None, typer.Option(help="The part of each fact to rank.", show_default="both")] = None,
    candidates: Annotated[list[str] | None, typer.Option("--candidate", help="Rank only this name. Repeat it.")] = None,
    where: Annotated[
        tuple[str, str] | None, typer.Option(metavar="RELATION OBJECT", help="Only answers with this stored fact.")
    ] = None,
    answer_type: Annotated[str | None, typer.Option(help="Only answers of this type.")] = None,
    model_version: options.Pin = None,
    wait: options.Wait = True,
    *,
    how: dict[str, Any],
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure the model on a file of test facts, which are not stored."""
    with connected(url, key, as_json) as client:
        facts = read_local_facts(file, how)
        more = [fact for path in filters or [] for fact in read_local_facts(path, how)]
        job = client.graph(graph).evaluate(
            facts,
            filter=more,
            side=side,
            candidates=candidates or None,
            where={"relation": where[0], "object": where[1]} if where else None,
            type=answer_type,
            model_version=model_version,
            wait=False,
        )
        jobs.show(client, job, wait, as_json)


def discover(
    graph: options.GraphName,
    kind: Annotated[Discovery, typer.Argument(metavar="KIND", help="What to look for.")],
    relation: Annotated[str | None, typer.Option("--relation", "-r", help="Only this relation.")] = None,
    attribute: Annotated[str | None, typer.Option(help="For cells: only this attribute.")] = None,
    type: Annotated[str | None, typer.Option(help="For cells and duplicates: only entities of this type.")] = None,
    between: Between = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many to find.")] = 20,
    min_probability: Annotated[
        float | None, typer.Option(help="Only findings at least this likely to be right: a suspect, to be wrong.")
    ] = None,
    model_version: options.Pin = None,
    wait: options.Wait = True,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Search the graph for missing or suspect facts, duplicates, or blank or suspect cells."""
    with connected(url, key, as_json) as client:
        job = client.graph(graph).discover(
            kind,
            relation=relation,
            attribute=attribute,
            type=type,
            between=between,
            limit=limit,
            min_probability=min_probability,
            model_version=model_version,
            wait=False,
        )
        jobs.show(client, job, wait, as_json)
