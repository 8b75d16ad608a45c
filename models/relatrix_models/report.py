"""How good a model is on facts that it never saw, and what its user should be warned of."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix_models.data.gaps import Gap
from relatrix_models.data.graph import Doubles, Graph, as_questions, no_triples
from relatrix_models.data.splits import Fold
from relatrix_models.lineage import Lineage, probe, summary
from relatrix_models.ranking.evaluation import frequency_baseline, ranks
from relatrix_models.ranking.ranker import Ranker, Trial
from relatrix_models.threads import in_parallel

Warnings = list[dict[str, str]]

_FEWEST_MEASURED = 10  # facts
_SPREAD = 0.4  # the usual standard deviation of one fact's reciprocal rank
_MUCH_WORSE = 0.9


def measure(
    graph: Graph, trials: Sequence[Trial], gaps: Sequence[Gap], targets: Sequence[int], names: Sequence[str]
) -> tuple[dict[str, Any], Warnings, Lineage]:
    """The metrics, of the targets if there are any, and the start of a lineage that remembers the same questions."""

    def ranked(trial: Trial) -> Doubles:
        others = Ranker(trial.ranker.known).scores, frequency_baseline(trial.ranker.graph)
        rivals = [ranks(score, trial.held_out, graph.answers, graph=graph) for score in others]
        return np.array([*as_questions(trial.held_out)[:2], *probe(graph, trial), *rivals])

    anchors, links, found, margins, plain, baseline = np.hstack([np.empty((6, 0)), *in_parallel(ranked, trials)])
    size, questions = np.array([graph.entities, len(graph.facts)]), np.column_stack([anchors, links]).astype(np.int64)
    lineage = Lineage(size, np.zeros(1, np.int64), no_triples(), questions, *np.array([found, margins], np.float32))

    def name(link: int) -> str:
        return names[link >> 1] if names else str(link >> 1)

    counted = np.isin(links // 2, targets) if len(targets) else links >= 0
    metrics = summary(found[counted]) | {"mrr_without_rules": summary(plain[counted])["mrr"], "estimated": False}
    metrics["baseline"] = summary(baseline[counted])
    metrics["gaps"] = [
        {"relation": name(gap.link), "side": "subject" if gap.link & 1 else "object", "missing": gap.missing}
        | {"grouped_by": ["^" * (link & 1) + name(link) for link in gap.path]}
        | summary(found[links == gap.link], ways=1)
        | {"baseline": summary(baseline[links == gap.link], ways=1)}
        for gap in gaps
    ]
    return metrics, _doubts(metrics, 1 / found[counted] - 1 / baseline[counted]) if len(graph.facts) else [], lineage


def _doubts(metrics: dict[str, Any], gains: Doubles) -> Warnings:
    if metrics["held_out"] < _FEWEST_MEASURED:
        detail = f"Only {metrics['held_out']} facts could be held out, too few to measure the model. Add more facts."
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


def ranking_chosen(ranker: Ranker, folds: Sequence[Fold]) -> dict[str, Any]:
    known, reranker = ranker.known, ranker.reranker
    return {
        "held_out": sum(len(fold.watched) + len(fold.held_out) for fold in folds[:1]),
        "rules": len(known.rules),
        "constant_rules": len(known.constants.links),
        "rules_blended": "faint_paths" in reranker.signals,
        "signals": list(reranker.signals),
        "trees": reranker.trees.count("\nTree="),
    }


def compare(new: dict[str, Any], active: dict[str, Any], active_is_stale: bool) -> tuple[bool, Warnings]:
    """From two models' metrics: whether the new one is better, and a warning if it is much worse.

    Within the noise, a model that has read newer facts counts as better.
    """
    (ours, what, error), (theirs, other, other_error) = _quality(new), _quality(active)
    if ours is None or theirs is None or what != other:
        return ours is not None or theirs is None, []
    noise = float(np.hypot(error, other_error))
    if ours < min(_MUCH_WORSE * theirs, theirs - 2 * noise):
        detail = f"Its held-out {what} is {ours:.3f}, and that of the model that was active is {theirs:.3f}."
        return False, [{"code": "worse_than_active", "detail": f"{detail} Activate that one to roll back."}]
    return ours > theirs - noise * active_is_stale, []


def _quality(metrics: dict[str, Any]) -> tuple[float | None, str, float]:
    """One figure, what it is, and its standard error. For cells it is the share of the baseline's error removed."""
    if metrics.get("mrr") is not None:
        return metrics["mrr"], "MRR", _SPREAD / np.sqrt(max(metrics["held_out"], 1))
    gains = [
        1 - (1 - one["accuracy"]) / max(1 - one["baseline"], 1e-9)
        if "accuracy" in one
        else 1 - one["mean_absolute_error"] / max(one["baseline"], 1e-9)
        for one in metrics.get("attributes", {}).values()
        if one["baseline"] is not None
    ]
    return float(np.mean(np.clip(gains, 0, 1))) if gains else None, "gain on the cells' baselines", 0.01
