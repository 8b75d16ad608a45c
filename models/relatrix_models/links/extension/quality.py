"""How an extended model does on old questions, and whether it is time to train afresh."""

from typing import Any

import numpy as np

from relatrix_models.data.graph import Graph
from relatrix_models.lineage import Lineage, summary
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.standings import standing_seconds, standings

_FEWEST_PROBES, _MOST_PROBES, _SECONDS, _MOST_SECONDS, _MANY_NEW = 100, 2000, 0.1, 2.0, 500
_MOST_NEW_ENTITIES, _MOST_CHANGED, _MOST_UNABSORBED = 0.25, 0.5, 0.05  # as shares of what was trained on
_LEAST_KEPT = 0.93  # of the MRR on old questions


def old_questions(ranker: Ranker, lineage: Lineage) -> dict[str, Any]:
    """The questions that the last full training held out, with the entities added since competing in them.

    Each answer is put where it stood against the old wrong answers before it was learned, and drops a place for
    each new entity above it.
    """
    trained = int(lineage.trained[0])
    chosen = np.random.default_rng(0).permutation(len(lineage.probe_ranks))[:_MOST_PROBES]
    (anchors, links), before = lineage.probe_questions[chosen].T, lineage.probe_ranks[chosen]
    after = before.copy()
    asked = np.flatnonzero(~ranker.graph.answer_is_relation(links) & (ranker.graph.entities > trained))
    if count := len(asked):  # the more new entities there are, the more the figure is worth
        count = int(_SECONDS * (1 + (ranker.graph.entities - trained) / _MANY_NEW) / standing_seconds(ranker))
        count = max(min(count, int(_MOST_SECONDS / standing_seconds(ranker))), _FEWEST_PROBES)
    for part, ids, _, wrong, rivals, rest in standings(ranker, anchors[asked[:count]], links[asked[:count]]):
        rows, old = asked[part], int(ids.searchsorted(trained))
        old_share = np.exp(wrong[:, :old] - rivals.unknown[:, None]).sum(axis=1) + np.exp(rest - rivals.unknown)
        standing = rivals.unknown + np.log(old_share + 1e-30) + lineage.probe_margins[chosen[rows]]
        after[rows] += np.count_nonzero(wrong[:, old:] > standing[:, None], axis=1)
    before, after = (np.delete(ranks, asked[count:]) for ranks in (before, after))
    return summary(after) | {"mrr_when_trained": summary(before)["mrr"]}


def retrain_reason(graph: Graph, lineage: Lineage, old: dict[str, Any]) -> str | None:
    entities, facts = lineage.trained.tolist()
    since = "since the last full training"
    if old["mrr"] is not None and old["mrr"] < _LEAST_KEPT * old["mrr_when_trained"]:
        return f"MRR on old questions has fallen from {old['mrr_when_trained']:.3f} to {old['mrr']:.3f} {since}."
    if graph.entities - entities > _MOST_NEW_ENTITIES * entities:
        return f"The number of entities has grown from {entities:,} to {graph.entities:,} {since}."
    if lineage.changed[0] > _MOST_CHANGED * facts:
        return f"{lineage.changed[0]:,} facts have been added or deleted {since}, which read {facts:,}."
    if len(lineage.unabsorbed) > _MOST_UNABSORBED * facts:
        return (
            f"{len(lineage.unabsorbed):,} changed facts about old names are not in the matrices, which read {facts:,}. "
            'Train, or extend with mode "finetune".'
        )
    return None
