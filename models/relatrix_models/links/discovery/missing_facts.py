"""The likeliest facts that are not stored."""

import numpy as np

from relatrix_models.data.graph import (
    Adjacency,
    Floats,
    Graph,
    Ids,
    Triples,
    distinct,
    matches,
    no_triples,
    pack,
    unpack,
)
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.links.calibration.calibrated import as_chances
from relatrix_models.links.standings import standing_seconds, standings
from relatrix_models.model import Model

_SECONDS = 30.0
_LEAST_OPENNESS = 0.02
_ANSWERS_PER_QUESTION = 10
_SHORTLIST_FACTOR, _SHORTEST_SHORTLIST = 4, 2000
_PAIRS_SURVEYED = 1 << 24


def missing(model: Model, graph: Graph, limit: int, relation: int | None, control: Control) -> tuple[Triples, Floats]:
    """Ask the questions likeliest to lack an answer, then judge the best answers from both of their ends."""
    anchors, links = _open_questions(model, graph, relation)
    stored = Adjacency(np.concatenate([graph.facts, graph.false_facts]))
    gone_entities = np.setdiff1d(np.arange(graph.entities), _with_facts(graph))
    gone_relations = np.setdiff1d(np.arange(graph.relations), _relations_in(graph))
    size = max(_SHORTLIST_FACTOR * limit, _SHORTEST_SHORTLIST)
    # With few questions, each must give more answers for the list to be as long as was asked.
    each = max(_ANSWERS_PER_QUESTION, 2 * limit // max(len(links), 1) + 1)
    facts, chances, done = no_triples(), np.empty(0, dtype=np.float32), 0
    for part, ids, scores, _, rivals, _ in standings(model.ranker, anchors, links):
        offered, (rows, answers) = scores.copy(), stored.to_each(anchors[part], links[part])
        listed, columns = matches(ids, answers)
        offered[rows[listed], columns] = -np.inf
        gone = gone_relations if graph.answer_is_relation(links[part[:1]]).any() else gone_entities
        offered[:, matches(ids, gone)[1]] = -np.inf
        top = np.argpartition(offered, -min(each, scores.shape[1]), axis=1)[:, -each:]
        rows, places = np.nonzero(np.take_along_axis(offered, top, axis=1) > -np.inf)
        found = np.column_stack([anchors[part[rows]], links[part[rows]] >> 1, ids[top[rows, places]]])
        facts = np.concatenate([facts, np.where(links[part[rows], None] & 1, found[:, ::-1], found)])
        chances = np.concatenate(
            [chances, model.against(anchors[part], links[part], rivals, rows, scores[rows, top[rows, places]])]
        )
        best = np.argsort(-chances, kind="stable")[:size]
        facts, chances, done = facts[best], chances[best], done + len(part)
        control.report(Progress(0.9 * done / len(links), "asking questions"))
    facts = np.unique(facts, axis=0)
    chances = as_chances(model.answer_log_odds(facts))
    best = np.argsort(-chances, kind="stable")[:limit]
    return facts[best], chances[best]


def _open_questions(model: Model, graph: Graph, relation: int | None) -> tuple[Ids, Ids]:
    """As many questions as there is time for, by their chance of having an answer that is not stored."""
    relations = _relations_in(graph)
    wanted = relations if relation is None else relations[relations == relation]
    entities, rng = _with_facts(graph), np.random.default_rng(0)
    most = int(_SECONDS / standing_seconds(model.ranker))
    keys, openness = [np.empty(0, dtype=np.int64)], [np.empty(0, dtype=np.float32)]
    for link in (2 * wanted[:, None] + (0, 1)).reshape(-1):
        anchors = relations if graph.anchor_is_relation(link) else entities
        if len(anchors) > (share := _PAIRS_SURVEYED // (2 * len(wanted))):
            anchors = np.sort(rng.choice(anchors, share, replace=False))
        links = np.full(len(anchors), link)
        chance = model.ranker.known.profile.openness(anchors, links, model.graph.answers.count(anchors, links))
        best = np.argsort(-chance, kind="stable")[:most]
        keys.append(pack(anchors, links)[best])
        openness.append(chance[best])
    chance = np.concatenate(openness)
    # A graph small enough to be asked everything loses nothing by it.
    likely = max(np.count_nonzero(chance >= _LEAST_OPENNESS), _SHORTEST_SHORTLIST)
    chosen = np.concatenate(keys)[np.sort(np.argsort(-chance, kind="stable")[: min(most, likely)])]
    return unpack(chosen)


def _relations_in(graph: Graph) -> Ids:
    return np.union1d(graph.facts[:, 1], graph.named_relations)


def _with_facts(graph: Graph) -> Ids:
    return distinct(graph.facts[:, ::2][~graph.slots[graph.facts[:, 1]]])
