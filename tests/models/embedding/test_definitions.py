from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.embedding import fit_definitions, higher_order_scores
from relatrix_models.embedding.equations import Orientation
from relatrix_models.embedding.mre import Embedding, multiply
from relatrix_models.errors import Unsupported
from relatrix_models.fitting import to_tensors

PAIRS, HIGHER = 5, 10  # relation i is paired with PAIRS + i by the relation HIGHER


def matrices(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 2, 2, 6)).astype(np.float32)


def world(slots=(True, True), pairs=range(PAIRS)):
    kinds = np.zeros((HIGHER + 1, 2), dtype=bool)
    kinds[HIGHER] = slots
    graph = Graph(7, HIGHER + 1, np.array([(i, HIGHER, PAIRS + i) for i in pairs]), kinds)
    return graph, Embedding(matrices(7, 0), matrices(11, 1), matrices(11, 2), False, np.zeros(7, dtype=np.float32))


def free(*relations):
    return np.isin(np.arange(HIGHER + 1), relations)


def spoiled(embedding, *relations):
    kept = ~free(*relations)[:, None, None, None]
    return replace(embedding, relations=embedding.relations * kept + ~kept, reverses=embedding.reverses * kept + ~kept)


def with_inverses(pairs=range(PAIRS)):
    graph, embedding = world(pairs=pairs)
    embedding.relations[PAIRS:HIGHER] = embedding.reverses[:PAIRS]
    embedding.reverses[PAIRS:HIGHER] = embedding.relations[:PAIRS]
    return graph, embedding


@pytest.mark.parametrize("pairs", [range(PAIRS), range(2), range(1)], ids=["four examples", "one", "none"])
@pytest.mark.parametrize("unknown", [0, PAIRS], ids=["as subject", "as object"])
def test_an_inverse_is_recovered_in_both_directions(pairs, unknown):
    graph, true = with_inverses(pairs)
    fitted = fit_definitions(spoiled(true, unknown, HIGHER), graph, free(unknown, HIGHER))
    assert fitted.relations[unknown] == pytest.approx(true.relations[unknown], abs=0.05)
    assert fitted.reverses[unknown] == pytest.approx(true.reverses[unknown], abs=0.05)


def test_one_example_is_enough_to_tell_a_synonym_from_an_inverse():
    graph, true = world(pairs=range(2))
    true.relations[PAIRS:HIGHER], true.reverses[PAIRS:HIGHER] = true.relations[:PAIRS], true.reverses[:PAIRS]
    fitted = fit_definitions(spoiled(true, PAIRS, HIGHER), graph, free(PAIRS, HIGHER))
    assert not fitted.readings[HIGHER] & Orientation.SWAPPED
    assert fitted.relations[PAIRS] == pytest.approx(true.relations[0], abs=0.05)


@pytest.mark.parametrize("reading", [Orientation.PLAIN, Orientation.MIRRORED])
def test_a_relation_is_made_of_an_entity_from_either_side(reading):
    graph, true = world(slots=(False, True))
    factors = matrices(1, 3), true.entities[:PAIRS]
    true.relations[PAIRS:HIGHER] = multiply(*(factors if reading == Orientation.PLAIN else factors[::-1]))
    true.reverses[PAIRS:HIGHER] = true.relations[PAIRS:HIGHER].swapaxes(1, 2)
    fitted = fit_definitions(spoiled(true, PAIRS, HIGHER), graph, free(PAIRS, HIGHER))
    assert fitted.readings[HIGHER] == reading
    assert fitted.relations[PAIRS] == pytest.approx(true.relations[PAIRS], abs=0.15)
    numbers, relations, links = np.arange(PAIRS), np.arange(PAIRS, HIGHER), np.full(PAIRS, 2 * HIGHER)
    forwards, backwards = (
        higher_order_scores(fitted, graph, *asked) for asked in ((numbers, links), (relations, links + 1))
    )
    assert (forwards.shape, backwards.shape) == ((PAIRS, graph.relations), (PAIRS, graph.entities))
    assert (forwards.argmax(axis=1).tolist(), backwards.argmax(axis=1).tolist()) == (list(relations), list(numbers))


def test_a_definition_may_rest_on_another():
    graph, true = with_inverses(pairs=range(3))
    graph = graph.with_facts(np.vstack([graph.facts, [PAIRS, HIGHER, 4]]))
    fitted = fit_definitions(true, graph, free(4, PAIRS, HIGHER))
    assert fitted.relations[4] == pytest.approx(true.relations[0], abs=0.12)


def test_nothing_else_changes():
    graph, before = world(pairs=range(3))
    copies = {name: tensor.copy() for name, tensor in to_tensors(before).items()}
    after = fit_definitions(before, graph, free(PAIRS, 4, HIGHER))
    changed = (after.relations != before.relations) | (after.reverses != before.reverses)
    assert np.flatnonzero(changed.any(axis=(1, 2, 3))).tolist() == [PAIRS, HIGHER]  # 4 is in no fact
    assert np.array_equal(after.entities, before.entities)
    assert all(np.array_equal(tensor, copies[name]) for name, tensor in to_tensors(before).items())


def test_the_score_is_minus_equation_2():
    graph, embedding = world()
    embedding = replace(embedding, reverses=None)
    product = multiply(embedding.relations[HIGHER], embedding.relations[1])
    expected = -np.square(product - embedding.relations).sum(axis=(1, 2, 3))
    forwards, backwards = higher_order_scores(embedding, graph, np.array([1, 3]), 2 * HIGHER + np.array([0, 1]))
    assert forwards == pytest.approx(expected, rel=1e-4)
    assert backwards[1] == pytest.approx(expected[3], rel=1e-4)


def test_vectors_cannot_be_given_definitions_later():
    graph, embedding = world()
    with pytest.raises(Unsupported, match="LRE cannot"):
        fit_definitions(replace(embedding, entities=embedding.entities[:, :, :1]), graph, free(HIGHER))
