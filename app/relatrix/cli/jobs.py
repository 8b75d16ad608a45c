"""The jobs command, and how each kind of job's result is shown."""

from itertools import islice
from typing import Annotated, Any

import typer

from relatrix.cli import cells, duplicates, options, output, quality
from relatrix.cli.running import await_job, connected
from relatrix.client import DEFAULT_URL, Client
from relatrix.schemas.common import Notice
from relatrix.schemas.duplicates import Duplicates
from relatrix.schemas.facts import Cited
from relatrix.schemas.jobs import CELL_DISCOVERIES, UNFINISHED, Job, JobStatus

_DOUBTS_SHOWN = 5


def jobs(
    job_id: Annotated[str | None, typer.Argument(metavar="JOB", help="Only the job with this id.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the job's end, and show its result.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the job.")] = False,
    graph: Annotated[str | None, typer.Option(help="List only this graph's jobs.")] = None,
    status: Annotated[JobStatus | None, typer.Option(help="List only the jobs in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List jobs, newest first, or show, wait for or cancel one."""
    if job_id is None and (wait or cancel):
        raise typer.BadParameter("Give the job's id.")
    with connected(url, key, as_json) as client:
        if job_id is not None:
            show(client, client.cancel(job_id) if cancel else client.job(job_id), wait, as_json)
            return
        found = list(islice(client.jobs(graph=graph, status=status), limit + 1))
    rows = [(job.id, job.kind, job.graph or job.comparator or "", _state(job), job.created_at) for job in found[:limit]]
    output.listing(found[:limit], ("Job", "Kind", "For", "Status", "Created"), rows, as_json)
    if len(found) > limit:
        output.tell("There are older jobs. Raise --limit to see them.")


def show(client: Client, job: Job, wait: bool, as_json: bool) -> None:
    if wait:
        job = await_job(client, job)
    if as_json:
        output.print_json(job)
    elif job.result is None:
        output.say(f"Job {job.id} ({job.kind}): {_state(job)}.")
        if job.error:
            output.say(f"{job.error.detail} [{job.error.code}]")
        if job.status in UNFINISHED:
            output.tell(f"To follow it: relatrix jobs {job.id} --wait")
    elif job.kind in ("train", "extend"):
        quality.show_model(job.result)
    elif job.kind == "forecast" and job.graph:
        _show_forecast(job.result)
    elif job.kind == "evaluate":
        _show_evaluation(job.result)
    elif job.kind == "discover" and job.result["kind"] in CELL_DISCOVERIES:
        cells.show_found(job.result)
    elif job.kind == "discover" and "clusters" in job.result:
        duplicates.show_found(Duplicates.model_validate(job.result))
    elif job.kind == "discover":
        output.warn(Notice(**one) for one in job.result.get("warnings", []))
        _show_findings(job.result["items"])
    else:
        output.record(job.result)


def _state(job: Job) -> str:
    return f"running, {job.progress.fraction:.0%}" if job.status == "running" else job.status


def _show_forecast(result: dict[str, Any]) -> None:
    output.say(
        f"The forecast {result['name']} has version {result['model_version']}, from events up to {result['until']}."
    )
    for line in result["summary"]:
        output.say(line)
    output.warn(Notice(**one) for one in result["warnings"])


def _show_evaluation(result: dict[str, Any]) -> None:
    compared = [("Without rules", result.get("without_rules")), ("Most frequent answer", result["baseline"])]
    quality.show_measures("Ranked by", [("The model", result), *compared])
    output.say("")
    if len(sides := result.get("per_side", {})) > 1:
        quality.show_measures("Side", list(sides.items()))
        output.say("")
    quality.show_measures("Relation", list(result["per_relation"].items()))
    output.say("")
    output.say(
        f"{output.count(result['facts'], 'test fact')}: {result['already_stored']:,} already stored, "
        f"{result['inverse_stored']:,} with the inverse stored, {result['unknown']:,} with an unknown name."
    )
    if outside := result.get("outside_candidates"):
        output.say(f"{output.count(outside, 'question')} counted as missed: the answer is not among the candidates.")


def _show_findings(items: list[dict[str, Any]]) -> None:
    slots = ("left", "right") if items and "left" in items[0] else ("subject", "relation", "object")
    rows = (
        (
            *(output.named(item[slot], item.get(f"{slot}_label")) for slot in slots),
            output.probability(item["probability"]),
        )
        for item in items
    )
    output.listing(items, (*map(str.title, slots), "Probability"), rows, as_json=False)
    for item in items[:_DOUBTS_SHOWN]:
        if item.get("expected"):
            output.say("")
            output.say(f"{output.sentence(Cited(**item))}: expected {output.sentence(Cited(**item['expected']))}")
            for evidence in item["evidence"]:
                output.say(f"  {evidence['rule']}, confidence {evidence['confidence']:.2f}", "dim")
