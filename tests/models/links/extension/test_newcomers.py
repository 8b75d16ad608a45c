from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data.attributes import NO_TYPE, AttributeColumn, Attributes
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting import Control
from relatrix_models.links.extension.newcomers import FactSample, fit_newcomers

NO_RELATIONS = np.empty(0, dtype=np.int64)


def random_embedding(entities, distance=True, columns=2):
    random = np.random.default_rng(0)
    relations, reverses = random.normal(size=(2, 2, 2, 2, 8)).astype(np.float32)
    matrices = random.normal(size=(entities, 2, columns, 8)).astype(np.float32)
    return Embedding(matrices, relations, reverses, distance, np.zeros(entities, dtype=np.float32), 0.25)


def fit(embedding, facts, old, relations=NO_RELATIONS, attributes=None):
    free = np.arange(len(embedding.entities)) >= old
    return fit_newcomers(embedding, FactSample(facts), free, relations, np.random.default_rng(0), Control(), attributes)


@pytest.mark.parametrize(("distance", "columns"), [(True, 1), (True, 2), (False, 2)])
def test_a_lost_relation_comes_back_from_a_sample_of_its_facts_and_rivals(distance, columns):
    truth, anchors, links = random_embedding(800, distance, columns), np.arange(800), np.full(800, 2)
    facts = np.column_stack([anchors, links // 2, truth.scores(anchors, links).argmax(axis=1)])
    lost = replace(truth, relations=truth.relations * np.float32([1, 0])[:, None, None, None])
    found = fit(lost, facts[:600], 800, np.array([1]))
    assert np.mean(found.scores(anchors, links).argmax(axis=1)[600:] == facts[600:, 2]) > 0.4  # among 800
    assert np.array_equal(found.entities, truth.entities)
    assert np.array_equal(found.relations[0], truth.relations[0])


def test_an_entity_without_facts_is_put_among_those_most_like_it():
    embedding, old = random_embedding(20), np.arange(16)
    facts = np.column_stack([old, 0 * old, np.roll(old, 1)])
    # 16 has only a type, 17 that type and a colour, 18 only a weight, and 19 nothing.
    types = np.array([0] * 8 + [1] * 8 + [1, 1, NO_TYPE, NO_TYPE])
    colour = AttributeColumn("colour", "category", np.append(old, 17), np.append(old % 4, 2.0), tuple("abcd"))
    weight = AttributeColumn("weight", "number", np.append(old, 18), np.append(old, 99.0))
    found = fit(embedding, facts, 16, attributes=Attributes((colour, weight), ("cat", "dog"), types))
    for new, alike in {16: old[8:], 17: [10, 14], 18: [15]}.items():
        assert found.entities[new] == pytest.approx(embedding.entities[alike].mean(axis=0), abs=1e-5)
    assert np.isfinite(found.entities[19]).all()
    assert np.array_equal(found.entities[:16], embedding.entities[:16])
