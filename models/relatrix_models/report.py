"""How good a model is on facts that it never saw, and what its user should be warned of."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix_models.data.gaps import Gap
from relatrix_models.data.graph import Doubles, Graph, among, as_questions, no_triples
from relatrix_models.data.ranks import frequency_baseline, ranks
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.lineage import Lineage, probe, summary
from relatrix_models.links.holdout import Fold
from relatrix_models.links.ranker import Ranker, ValidationModel

Warnings = list[dict[str, str]]

_FEWEST_MEASURED = 10  # facts
_SPREAD = 0.4  # the usual standard deviation of one fact's reciprocal rank
_NOISE_OF_CELLS = 0.014
_MUCH_WORSE = 0.9


def measure(
    graph: Graph,
    folds: Sequence[Fold],
    trials: Sequence[ValidationModel],
    gaps: Sequence[Gap],
    targets: Sequence[int],
    names: Sequence[str],
) -> tuple[dict[str, Any], Warnings, Lineage]:
    """The metrics, of the targets if there are any, and the start of a lineage that remembers the same questions."""

    def ranked(trial: ValidationModel) -> Doubles:
        others = Ranker(trial.ranker.known).scores, frequency_baseline(trial.ranker.graph)
        rivals = [ranks(score, trial.held_out, graph.answers, graph=graph) for score in others]
        asked = as_questions(trial.held_out)[:2]
        cold = trial.ranker.known.is_cold(trial.held_out[:, ::2]).any(axis=1), among(trial.held_out, made_cold)
        stored = trial.ranker.graph.answers.count(*asked)
        return np.array([*asked, stored, *probe(graph, trial), *rivals, *np.tile(cold, 2)])

    made_cold = np.concatenate([no_triples(), *(fold.cold for fold in folds)])
    anchors, links, stored, found, margins, plain, baseline, cold, extra = np.hstack(
        [np.empty((9, 0)), *in_parallel(ranked, trials)]
    )
    wanted = np.isin(links // 2, targets) if len(targets) else links >= 0
    counted, cold_start = wanted & (extra == 0), wanted & (cold > 0)
    size, questions = np.array([graph.entities, len(graph.facts)]), np.column_stack([anchors, links]).astype(np.int64)
    outcomes = np.array([found[counted], margins[counted]], np.float32)
    lineage = Lineage(size, np.zeros(1, np.int64), no_triples(), questions[counted], *outcomes)

    def name(link: int) -> str:
        return names[link >> 1] if names else str(link >> 1)

    metrics = summary(found[counted]) | {"mrr_without_rules": summary(plain[counted])["mrr"], "estimated": False}
    metrics["baseline"] = summary(baseline[counted])
    if cold_start.any():
        metrics["cold_start"] = summary(found[cold_start]) | {"baseline": summary(baseline[cold_start])}
    metrics["gaps"] = [
        {"relation": name(gap.link), "side": "subject" if gap.link & 1 else "object", "missing": gap.missing}
        | {"grouped_by": ["^" * (link & 1) + name(link) for link in gap.path]}
        | summary(found[(links == gap.link) & (stored == 0)], ways=1)
        | {"baseline": summary(baseline[(links == gap.link) & (stored == 0)], ways=1)}
        for gap in gaps
    ]
    return metrics, _doubts(metrics, 1 / found[counted] - 1 / baseline[counted]) if len(graph.facts) else [], lineage


def _doubts(metrics: dict[str, Any], gains: Doubles) -> Warnings:
    if metrics["held_out"] < _FEWEST_MEASURED:
        detail = f"Only {metrics['held_out']} facts were held out, too few to measure the model."
        return [{"code": "too_few_facts", "detail": detail}]
    if gains.mean() <= 2 * gains.std() / np.sqrt(metrics["held_out"]):
        detail = (
            f"On held-out facts its MRR is {metrics['mrr']:.3f}, which is not clearly better than the "
            f"{metrics['baseline']['mrr']:.3f} of giving each relation's commonest answers. Do not rely on it."
        )
        return [{"code": "no_better_than_baseline", "detail": detail}]
    return []


def cut_short(seconds: float) -> Warnings:
    detail = f"The limit of {seconds:g} s cut the training short. A larger max_seconds should give a better model."
    return [{"code": "cut_short", "detail": detail}]


def too_small_to_share() -> Warnings:
    detail = "One worker would fit dense matrices to a graph this small, which usually do better. Leave workers out."
    return [{"code": "too_small_to_share", "detail": detail}]


def ranking_chosen(ranker: Ranker, folds: Sequence[Fold]) -> dict[str, Any]:
    known, reranker = ranker.known, ranker.reranker
    return {
        "held_out": sum(len(fold.watched) + len(fold.held_out) for fold in folds[:1]),
        "rules": len(known.rules),
        "constant_rules": len(known.constants.links),
        "rules_blended": "faint_paths" in reranker.signals,
        "signals": list(reranker.signals),
        "reranked": reranker.listed if reranker.network else 0,
        "texts": int(known.corpus.has_text.sum()) if known.corpus else 0,
        "text_model": (known.corpus and known.corpus.encoder) or None,
        "text_ranks": bool(known.towers),
    }


def measured_on(targets: Sequence[int], gaps: Sequence[Gap], names: Sequence[str], text: bool) -> dict[str, list[str]]:
    """What makes one graph's held-out questions easier or harder, whatever the model."""
    relations = {"targets": set(targets), "held_out_in_groups": {gap.link >> 1 for gap in gaps if gap.path}}
    named = {key: sorted(names[one] if names else str(one) for one in some) for key, some in relations.items()}
    return named | {"left_without_facts": ["entities with text"] * text}


def compare(new: dict[str, Any], active: dict[str, Any], active_is_stale: bool) -> tuple[bool, Warnings]:
    """From two models' reports: whether the new one is better, and a warning if it is much worse.

    Within the noise, it is better than a model that has read older facts, or whose figure is an estimate. Figures of
    different questions say nothing of each other, so then it is better unless it has a warning of its own.
    """
    if new["metrics"]["mrr"] is None and active["metrics"]["mrr"] is not None:
        return False, []
    if (figures := _figures(new, active)) is None:
        return not new["warnings"] or not _is_measured(active), []
    what, ours, theirs, noise = figures
    if ours < min(_MUCH_WORSE * theirs, theirs - 2 * noise):
        detail = f"Its held-out {what} is {ours:.3f}, and that of the model that was active is {theirs:.3f}."
        return False, [{"code": "worse_than_active", "detail": f"{detail} Prefer that one."}]
    return ours > theirs - noise * (active_is_stale or "mode" in active["chosen"]), []


def _is_measured(report: dict[str, Any]) -> bool:
    return report["metrics"]["mrr"] is not None or bool(_gains(report))


def _figures(new: dict[str, Any], active: dict[str, Any]) -> tuple[str, float, float, float] | None:
    """What both were measured by, each one's figure, and the standard error of the difference."""
    ours, theirs = new["metrics"], active["metrics"]
    if ours["mrr"] is not None:
        same = all(
            new["chosen"].get(key, []) == active["chosen"].get(key, []) for key in measured_on([], [], [], False)
        )
        if theirs["mrr"] is None or not same:
            return None
        noise = _SPREAD * (1 / max(ours["held_out"], 1) + 1 / max(theirs["held_out"], 1)) ** 0.5
        return "MRR", ours["mrr"], theirs["mrr"], noise
    ours, theirs = _gains(new), _gains(active)
    if not (shared := sorted(ours.keys() & theirs.keys())):
        return None
    means = [float(np.mean([gains[name] for name in shared])) for gains in (ours, theirs)]
    return "gain on the cells' baselines", means[0], means[1], _NOISE_OF_CELLS


def _gains(report: dict[str, Any]) -> dict[str, float]:
    """For each attribute, the share of its baseline's error that is removed."""
    errors = {
        name: (1 - one["accuracy"], 1 - one["baseline"])
        if "accuracy" in one
        else (one["mean_absolute_error"], one["baseline"])
        for name, one in report["metrics"].get("attributes", {}).items()
        if one["baseline"] is not None
    }
    return {name: max(1 - error / max(baseline, 1e-9), 0) for name, (error, baseline) in errors.items()}
