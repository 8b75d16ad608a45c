"""How a model's held-out figures are shown, each beside its baseline."""

from collections.abc import Mapping
from typing import Any

from relatrix.cli import output
from relatrix.schemas.common import Notice

_MEASURES = {"mrr": "MRR", "hits_at_1": "Hits@1", "hits_at_3": "Hits@3", "hits_at_10": "Hits@10"}
TRUST_HEADINGS = ("On held-out cells", "Baseline", "")


def show_measures(heading: str, reports: list[tuple[str, Any]]) -> None:
    measured = [(label, report) for label, report in reports if report and report.get("mrr") is not None]
    if measured:
        rows = ((label, *map(report.get, _MEASURES)) for label, report in measured)
        output.table((heading, *_MEASURES.values()), rows)


def show_model(result: Mapping[str, Any]) -> None:
    """The result of a training or an extension. That of a job from release 1 has fewer fields."""
    metrics = result.get("metrics") or {}
    output.say(f"Made model {result['model_version']} in {result['seconds']:.1f} s.")
    if result.get("activated") is False:
        output.say("It was not activated. `relatrix models GRAPH VERSION --activate` switches to it.")
    baseline = ("Most frequent answer", metrics.get("baseline"))
    if "new_entities" in result:
        output.say(f"New entities: {result['new_entities']:,}. New relations: {result['new_relations']:,}.")
        names = [("Old names", result["old_questions"]), ("New names", result["new_questions"])]
        show_measures("Held out", [*names, baseline])
    else:
        cold = ("Entities with only a text", metrics.get("cold_start"))
        show_measures("Held-out facts", [("The model", metrics), baseline, cold])
    if counts := result.get("validation"):
        output.say(
            f"Validation facts: {counts['used']:,} of {counts['facts']:,} used, {counts['unknown']:,} with an unknown "
            f"name, {counts['already_stored']:,} already stored."
        )
    if gaps := [gap for gap in metrics.get("gaps", []) if gap["hits_at_1"] is not None]:
        output.say("")
        output.table(("Gap", "Missing", "First answer right", "Baseline"), map(_gap, gaps))
    if attributes := metrics.get("attributes"):
        output.say("")
        rows = ((name, *trust(quality["kind"], quality)) for name, quality in attributes.items())
        output.table(("Attribute", *TRUST_HEADINGS), rows)
    if metrics.get("estimated"):
        output.say("The figures for old names and for attributes are estimates, from the last full training.")
    output.warn(Notice(**warning) for warning in result.get("warnings", []))
    if result.get("retrain_due") and "warnings" not in result:
        output.tell(f"A full retrain is due: {result['retrain_reason']}", "yellow")


def _gap(gap: Mapping[str, Any]) -> tuple[str, ...]:
    groups = f", in groups by {' then '.join(gap['grouped_by'])}" if gap["grouped_by"] else ""
    missing = output.count(gap["missing"], gap["side"]) + groups
    return gap["relation"], missing, f"{gap['hits_at_1']:.0%}", f"{gap['baseline']['hits_at_1']:.0%} (commonest)"


def trust(kind: str, quality: Mapping[str, Any] | None) -> tuple[str, str, str]:
    """An attribute's cells under TRUST_HEADINGS."""
    if kind == "text" and not (quality or {}).get("accuracy"):
        return "", "", "free text is not predicted"
    if not quality or quality.get("baseline") is None:
        return "", "", "too few values to measure"
    verdict = "" if quality["beats_baseline"] else "no better than the baseline"
    if kind in ("category", "text"):
        return f"{quality['accuracy']:.0%} right", f"{quality['baseline']:.0%} (commonest)", verdict
    unit = f" {quality.get('unit') or ('days' if kind == 'date' else '')}".rstrip()
    error, baseline = (_amount(quality[name]) + unit for name in ("mean_absolute_error", "baseline"))
    return f"off by {error} on average", f"{baseline} (median)", verdict


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
