"""Answers that were worked out ahead are the very ones that a question gets alone."""

import random

import numpy as np
import pytest

from relatrix.engine import queries, single_steps
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import Numbering, Space
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.questions import Query
from tests.models.worlds import society


@pytest.mark.parametrize("changed", [False, True])
def test_prepared_answers_are_identical_and_spare_most_of_the_scoring(changed, monkeypatch):
    world, rng = society(), random.Random(0)
    entities, relations, facts = world.names.entities, world.names.relations, world.model.graph.facts
    rows = np.column_stack([facts + np.array([0, len(entities), 0]), np.ones(len(facts))]).astype(np.int32)
    if changed:  # since the model read them, facts were deleted, stored as false and added
        more = np.unique(np.column_stack([np.random.default_rng(0).permutation(rows[:, 0]), rows[:, 1:]])[::2], axis=0)
        rows[::9, 3] = 0
        rows = np.concatenate([np.delete(rows, np.s_[1::9], axis=0), more])
        rows = rows[np.unique(rows[:, :3], axis=0, return_index=True)[1]]
    spaces = Space(np.arange(len(entities))), Space(len(entities) + np.arange(len(relations)))
    loaded = Loaded(1, 1, world.model, Numbering(*spaces, world.model.graph.slots), 0)
    view = View(Snapshot(1 + changed, [*entities, *relations], rows, {}), loaded)
    asked = [
        Query(
            relation=relation,
            limit=rng.choice([1, 3, 10, 40]),
            known=rng.choice(["first", "exclude", "ranked"]),
            candidates=rng.choice([None, None, rng.sample(entities, 150)]),
            **rng.choice([{"subject": subject}, {"object": target}]),
        )
        for subject, relation, target in rng.sample(world.facts, 300)
    ]
    monkeypatch.setattr(loaded.top_k_cache, "note_request", lambda questions: None)
    alone = [queries.answer(view, [query])[0] for query in asked]
    assert queries.answer(view, asked) == alone

    loaded.top_k_cache.fill()
    scored, rank = [], single_steps._answer_by_scoring
    monkeypatch.setattr(single_steps, "_answer_by_scoring", lambda *given: scored.append(given) or rank(*given))
    assert [queries.answer(view, [query])[0] for query in asked] == alone
    assert 0 < len(scored) < (0.7 if changed else 0.4) * len(asked)


def test_a_model_that_is_dropped_is_prepared_no_further():
    loaded = Loaded(1, 1, society().model, None, 0)
    cache = loaded.top_k_cache
    del loaded
    cache.fill()
    assert not cache.ready
