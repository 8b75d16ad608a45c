"""Holding facts out, and judging matrices by them while they train."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Answers, Graph, Triples
from relatrix_models.embedding.mre import Embedding
from relatrix_models.ranking.evaluation import Ranks, ranks
from relatrix_models.ranking.ranker import Ranker
from relatrix_models.rules.fit import blended_ranks
from relatrix_models.rules.table import Rules


def hold_out(facts: Triples, count: int, seed: int) -> tuple[Triples, Triples]:
    """(kept, held out). Of ``count`` random facts, those stay that would leave an entity or a relation with none."""
    drawn = np.random.default_rng(seed).choice(len(facts), count, replace=False)
    kept = np.ones(len(facts), dtype=bool)
    kept[drawn] = False
    rest = facts[kept]
    spare = np.isin(facts[drawn, ::2], rest[:, ::2]).all(axis=1) & np.isin(facts[drawn, 1], rest[:, 1])
    kept[drawn[~spare]] = True
    return facts[kept], facts[drawn[spare]]


def mean_log(found: Ranks) -> float:
    """Choices go by the mean log rank, which is much less noisy than the MRR. Lower is better."""
    return float(np.log(found).mean())


@dataclass(frozen=True, eq=False)
class Validation:
    graph: Graph  # without the held-out facts
    rules: Rules | None  # mined from that
    held_out: Triples
    known: Answers

    def alone(self, embedding: Embedding) -> Ranks:
        return ranks(embedding.scores, self.held_out, self.known)

    def as_served(self, embedding: Embedding) -> Ranks:
        """Slower, but settings must be chosen this way: beside rules, matrices do best with more regularisation."""
        if self.rules is None:
            return self.alone(embedding)
        return blended_ranks(Ranker(self.graph, embedding, self.rules), self.held_out, self.known)
