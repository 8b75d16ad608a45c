"""Negative sampling: statements that are taken to be false, made from true facts.

People submit statements that they think may be true. Most random corruptions are easier than those, so some are drawn
from the model's own likely answers.
"""

import numpy as np

from relatrix_models.data.direction import backward_link, forward_link
from relatrix_models.data.graph import (
    Graph,
    Ids,
    Triples,
    among,
    as_facts,
    as_questions,
    distinct,
    matches,
    no_triples,
    pack,
    unpack,
)
from relatrix_models.links.candidate_scores import score_candidates
from relatrix_models.links.ranker import Ranker

# These two were chosen on the labelled statements of CoDEx-S's validation split. With more or harder ones, true facts
# that the graph lacks would often be taken for false.
_PLAUSIBLE_SHARE = 0.3
_TEMPERATURE = 1.5
_NONSENSE_SHARE = 0.15  # of the random corruptions


def corrupt(graph: Graph, ranker: Ranker, facts: Triples, rng: np.random.Generator) -> Triples:
    """About one false statement for each fact. ``graph`` has every true fact, and ``ranker`` never saw these."""
    is_plausible = rng.random(len(facts)) < _PLAUSIBLE_SHARE
    plausible = _corrupt_plausibly(graph, ranker, facts[is_plausible], rng)
    plausible = plausible[~among(plausible, graph.facts)]
    return np.concatenate([plausible, corrupt_at_random(graph, facts[~is_plausible], rng)])


def _corrupt_plausibly(graph: Graph, ranker: Ranker, facts: Triples, rng: np.random.Generator) -> Triples:
    """Each fact with one end replaced by a wrong answer, drawn from the ranker's softmax by the Gumbel-max trick."""
    anchors, links, _ = as_questions(facts)
    asked = np.arange(len(facts)) + len(facts) * rng.integers(2, size=len(facts))
    corrupted = [no_triples()]
    for batch in score_candidates(ranker, anchors[asked], links[asked]):
        questions = anchors[asked[batch.positions]], links[asked[batch.positions]]
        draws = batch.scores / _TEMPERATURE + rng.gumbel(size=batch.scores.shape)
        rows, true_answers = graph.answers.to_each(*questions)
        scored, columns = matches(batch.candidates, true_answers)
        draws[rows[scored], columns] = -np.inf
        corrupted.append(as_facts(*questions, batch.candidates[draws.argmax(axis=1)]))
    return np.concatenate(corrupted)


def corrupt_at_random(graph: Graph, facts: Triples, rng: np.random.Generator) -> Triples:
    """Each fact with one end replaced by a name that its relation has at that end.

    Half of the names are drawn by how often they stand there, and the others evenly. A few facts get any name at all,
    at one end or both, so that nonsense is known to be false too. Those that the graph has are dropped.
    """
    rows = np.arange(len(facts))
    replaces_object = rng.integers(2, size=len(facts))
    draws = rng.random(len(facts))
    links = np.where(replaces_object, backward_link(facts[:, 1]), forward_link(facts[:, 1]))
    all_anchors, all_links, _ = as_questions(graph.facts)
    uses = np.sort(pack(all_links, all_anchors))
    by_frequency = _draw_anchors(uses, links, rng)
    evenly = _draw_anchors(distinct(uses), links, rng)
    any_names = rng.integers(np.where(graph.slots[facts[:, 1]], graph.relations, graph.entities))

    replacements = np.where(draws > 0.5, by_frequency, evenly)
    replacements = np.where(draws < _NONSENSE_SHARE, any_names[rows, replaces_object], replacements)
    corrupted = facts.copy()
    corrupted[rows, np.where(replaces_object, 2, 0)] = replacements
    loses_both_ends = draws < _NONSENSE_SHARE / 2
    corrupted[loses_both_ends, ::2] = any_names[loses_both_ends]
    return corrupted[~among(corrupted, graph.facts)]


def _draw_anchors(sorted_uses: Ids, links: Ids, rng: np.random.Generator) -> Ids:
    """For each link, the anchor of a random one of its ``sorted_uses``, which are links and anchors, packed."""
    firsts = sorted_uses.searchsorted(pack(links, np.zeros_like(links)))
    ends = sorted_uses.searchsorted(pack(links + 1, np.zeros_like(links)))
    return unpack(sorted_uses[rng.integers(firsts, ends)])[1]
