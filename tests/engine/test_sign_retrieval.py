"""A model of many entities answers a few questions from estimated scores, and loses hardly anything by it."""

from dataclasses import replace

import numpy as np
import pytest

from relatrix.engine import queries, single_steps
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import Numbering, Space
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.questions import Query
from relatrix_models.data.graph import Graph
from relatrix_models.embedding import Embedding
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.links import Ranker
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.indexing import add_sign_budget
from relatrix_models.links.sign_index import SignIndex
from relatrix_models.model import Model
from tests.models.worlds import society

ENTITIES, FAMILY, BLOCKS = 9000, 20, 64


def ranker_of(family_likeness):
    """Each entity knows the next. Its matrix is its family's, so far, and noise. The relation's is the identity."""
    rng = np.random.default_rng(0)
    everyone = np.arange(ENTITIES)
    graph = Graph.plain(np.column_stack([everyone, np.zeros_like(everyone), (everyone + 1) % ENTITIES]))
    families, noise = rng.standard_normal((2, ENTITIES, 2, 2, BLOCKS), dtype=np.float32) / 8
    identity = np.eye(2, dtype=np.float32)[None, :, :, None].repeat(BLOCKS, axis=3)
    entities = family_likeness * families[everyone // FAMILY] + noise
    return Ranker(ScoringContext(graph, Embedding(entities, identity, identity, False, np.zeros(ENTITIES, np.float32))))


def indexed(ranker):
    return add_sign_budget(ranker, np.random.default_rng(0), Deadline())


@pytest.fixture(scope="module")
def view():
    ranker = indexed(ranker_of(family_likeness=1))
    donor = society().model
    calibration = replace(donor.calibration, answers=replace(donor.calibration.answers, biases=np.zeros(2, np.float32)))
    model = Model.from_tensors(replace(donor, ranker=ranker, calibration=calibration).to_tensors())
    rows = np.column_stack([ranker.graph.facts + np.array([0, ENTITIES, 0]), np.ones(ENTITIES)]).astype(np.int32)
    numbering = Numbering(Space(np.arange(ENTITIES)), Space(np.array([ENTITIES])), ranker.graph.slots)
    return View(Snapshot(1, [*map(str, range(ENTITIES)), "knows"], rows, {}), Loaded(1, 1, model, numbering, 0))


@pytest.mark.parametrize("width", [50, 512])
def test_estimates_follow_the_products(width):
    vectors = np.random.default_rng(0).standard_normal((5000, width), dtype=np.float32) + 3
    estimates = SignIndex.of(vectors).estimate_products(vectors[7] - 3)
    products = vectors @ (vectors[7] - 3)
    assert estimates.argmax() == 7
    assert np.corrcoef(estimates, products)[0, 1] > 0.55
    assert abs(estimates.mean() - products.mean()) < 0.1 * products.std()


def test_a_model_whose_signs_would_lose_answers_stays_exact():
    assert indexed(ranker_of(family_likeness=0)).context.sign_budget == 0


@pytest.mark.parametrize("known", ["first", "exclude", "ranked"])
def test_a_question_alone_gets_the_answers_that_a_batch_gives_it(view, monkeypatch, known):
    asked = [Query(subject=str(entity), relation="knows", known=known) for entity in range(0, ENTITIES, 190)]
    asked.append(Query(subject="5", relation="knows", known=known, candidates=["6", "4000", "8000"]))
    exact = queries.answer(view, asked)
    monkeypatch.delattr(single_steps, "_answer_by_scoring")
    for query, expected in zip(asked, exact, strict=True):
        (found,) = queries.answer(view, [query])
        for field, tolerance in (("name", 0), ("known", 0), ("score", 1e-4), ("probability", 0.02)):
            values = [answer[field] for answer in expected["answers"]]
            assert [answer[field] for answer in found["answers"]] == pytest.approx(values, abs=tolerance)


def test_a_long_list_is_exact(view):
    query = Query(subject="5", relation="knows", known="ranked", limit=500)
    scores = view.loaded.model.ranker.scores(np.array([5]), np.array([0]))[0]
    (found,) = queries.answer(view, [query])
    assert [int(answer["name"]) for answer in found["answers"]] == np.argsort(-scores)[:500].tolist()
