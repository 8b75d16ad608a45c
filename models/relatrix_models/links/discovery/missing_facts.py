"""The likeliest facts that are not stored."""

import numpy as np

from relatrix_models.data.direction import both_links
from relatrix_models.data.graph import (
    Adjacency,
    Floats,
    Graph,
    Ids,
    Triples,
    as_facts,
    as_questions,
    distinct,
    matches,
    no_ids,
    no_triples,
    pack,
    unpack,
)
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.links.calibration.calibrated_ranker import CalibratedRanker, to_probabilities
from relatrix_models.links.candidate_scores import CandidateScores, questions_within, score_candidates
from relatrix_models.links.statistics import probability_of_missing_answer

_MOST_QUESTIONS = 60_000
_SCORE_BUDGET = 6e8
_MOST_SURVEYED_QUESTIONS = 1 << 24
_LEAST_OPENNESS = 0.02
_ANSWERS_PER_QUESTION = 10
_SHORTLIST_PER_RESULT = 4
_SHORTEST_SHORTLIST = 2000


def find_missing_facts(
    model: CalibratedRanker, graph: Graph, limit: int, relation: int | None, control: Control
) -> tuple[Triples, Floats]:
    """Up to ``limit`` facts, of one relation or of any, and their probabilities, the likeliest first.

    ``graph`` has today's facts in the model's ids. The questions likeliest to lack an answer are asked, and their best
    answers are then judged from both of their ends.
    """
    anchors, links = choose_open_questions(model, graph, relation)
    facts = shortlist_facts(model, graph, anchors, links, limit, control)
    return _likeliest(facts, to_probabilities(search_features(model, facts) @ model.calibration.search_weights), limit)


def search_features(model: CalibratedRanker, facts: Triples) -> Floats:
    """(facts, 3): each one's log odds as a ranked answer, the log probability that its ends lack an answer, and 1.

    A ranked answer's probability is for a question that someone chose to ask. A search asks many that lack nothing.
    """
    anchors, links, _ = as_questions(facts)
    stored_counts = model.graph.answers.count(anchors, links)
    openness = model.ranker.context.statistics.openness(anchors, links, stored_counts)
    log_lacking = np.log(probability_of_missing_answer(stored_counts, openness)).reshape(2, -1).mean(axis=0)
    return np.column_stack([model.answer_log_odds(facts), log_lacking, np.ones_like(log_lacking)])


def shortlist_facts(
    model: CalibratedRanker, graph: Graph, anchors: Ids, links: Ids, limit: int, control: Control
) -> Triples:
    """The likeliest new answers to these questions, as distinct facts: enough to choose ``limit`` from."""
    stored = Adjacency(np.concatenate([graph.facts, graph.false_facts]))
    unused_entities = np.setdiff1d(np.arange(graph.entities), _entities_in_use(graph))
    unused_relations = np.setdiff1d(np.arange(graph.relations), _relations_in_use(graph))
    shortlist_length = max(_SHORTLIST_PER_RESULT * limit, _SHORTEST_SHORTLIST)
    # With few questions, each must give more answers for the list to be as long as was asked.
    per_question = max(_ANSWERS_PER_QUESTION, 2 * limit // max(len(links), 1) + 1)

    facts = no_triples()
    probabilities = np.empty(0, dtype=np.float32)
    done = 0
    for batch in score_candidates(model.ranker, anchors, links):
        batch_anchors = anchors[batch.positions]
        batch_links = links[batch.positions]
        unused = unused_relations if graph.answer_is_relation(batch_links).any() else unused_entities
        rows, columns = _best_new_answers(batch, stored.to_each(batch_anchors, batch_links), unused, per_question)
        new_facts = as_facts(batch_anchors[rows], batch_links[rows], batch.candidates[columns])
        of_new_facts = model.calibrate(batch_anchors, batch_links, batch.competition, rows, batch.scores[rows, columns])
        facts = np.concatenate([facts, new_facts])
        facts, probabilities = _likeliest(facts, np.concatenate([probabilities, of_new_facts]), shortlist_length)
        done += len(batch.positions)
        control.report(Progress(0.9 * done / len(links), "asking questions"))
    return np.unique(facts, axis=0)


def _likeliest(facts: Triples, probabilities: Floats, count: int) -> tuple[Triples, Floats]:
    best = np.argsort(-probabilities, kind="stable")[:count]
    return facts[best], probabilities[best]


def _best_new_answers(batch: CandidateScores, stored: tuple[Ids, Ids], unused: Ids, count: int) -> tuple[Ids, Ids]:
    """The rows and columns of each question's best candidates, apart from its ``stored`` ones and the ``unused``."""
    scores = batch.scores.copy()
    stored_rows, stored_answers = stored
    scored, stored_columns = matches(batch.candidates, stored_answers)
    scores[stored_rows[scored], stored_columns] = -np.inf
    scores[:, matches(batch.candidates, unused)[1]] = -np.inf
    top = np.argpartition(scores, -min(count, scores.shape[1]), axis=1)[:, -count:]
    rows, positions = np.nonzero(np.take_along_axis(scores, top, axis=1) > -np.inf)
    return rows, top[rows, positions]


def choose_open_questions(model: CalibratedRanker, graph: Graph, relation: int | None) -> tuple[Ids, Ids]:
    """The anchors and links of the questions likeliest to have an answer that is not stored, up to a budget."""
    rng = np.random.default_rng(0)
    entities = _entities_in_use(graph)
    relations = _relations_in_use(graph)
    wanted_links = both_links(relations if relation is None else relations[relations == relation]).ravel()
    most_questions = min(_MOST_QUESTIONS, questions_within(model.ranker, _SCORE_BUDGET))
    most_anchors = _MOST_SURVEYED_QUESTIONS // max(len(wanted_links), 1)

    keys = [no_ids()]
    openness = [np.empty(0, dtype=np.float32)]
    for link in wanted_links.tolist():
        anchors = relations if graph.anchor_is_relation(np.array(link)) else entities
        if len(anchors) > most_anchors:
            anchors = np.sort(rng.choice(anchors, most_anchors, replace=False))
        links = np.full(len(anchors), link)
        stored_count = model.graph.answers.count(anchors, links)
        link_openness = model.ranker.context.statistics.openness(anchors, links, stored_count)
        best = np.argsort(-link_openness, kind="stable")[:most_questions]
        keys.append(pack(anchors, links)[best])
        openness.append(link_openness[best])

    all_openness = np.concatenate(openness)
    # A graph small enough to be asked everything loses nothing by it.
    worth_asking = max(int(np.count_nonzero(all_openness >= _LEAST_OPENNESS)), _SHORTEST_SHORTLIST)
    chosen = np.sort(np.argsort(-all_openness, kind="stable")[: min(most_questions, worth_asking)])
    return unpack(np.concatenate(keys)[chosen])


def _relations_in_use(graph: Graph) -> Ids:
    return np.union1d(graph.facts[:, 1], graph.named_relations)


def _entities_in_use(graph: Graph) -> Ids:
    is_entity = ~graph.slots[graph.facts[:, 1]]
    return distinct(graph.facts[:, ::2][is_entity])
