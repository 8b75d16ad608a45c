from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save

from relatrix_models.embedding.mre import Embedding, closeness, flat, multiply, paired_closeness
from relatrix_models.fitting import from_tensors, to_tensors


def stacked(*matrices):
    return np.array(matrices, dtype=np.float32)[..., None]


def random_embedding(distance, reverses, columns):
    random = np.random.default_rng(0)
    relations, backwards = random.normal(size=(2, 3, 2, 2, 4)).astype(np.float32)
    entities = random.normal(size=(5, 2, columns, 4)).astype(np.float32)
    offsets = random.normal(size=5).astype(np.float32)
    return Embedding(entities, relations, backwards if reverses else None, distance, offsets, 0.25, {2: 1})


def test_scores_worked_out_on_paper():
    # R swaps the rows, so R·A = B. The squared distance from A to B is 2·(2² + 2²).
    a, b = [[1, 2], [3, 4]], [[3, 4], [1, 2]]
    embedding = Embedding(stacked(a, b), stacked([[0, 1], [1, 0]]), None, True, np.zeros(2, dtype=np.float32))
    asked = np.array([0, 0]), np.array([0, 1])
    assert embedding.scores(*asked).tolist() == [[-16, 0], [-16, 0]]
    assert replace(embedding, distance=False).scores(*asked).tolist() == [[22, 30], [22, 30]]


def test_multiply_is_the_matrix_product_of_each_block():
    left, right = np.random.default_rng(0).normal(size=(2, 1, 3, 3, 2)).astype(np.float32)
    assert multiply(left, right)[0, :, :, 1] == pytest.approx(left[0, :, :, 1] @ right[0, :, :, 1], abs=1e-5)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("reverses", [False, True])
@pytest.mark.parametrize("distance", [False, True])
def test_scoring_all_agrees_with_scoring_one_fact(distance, reverses, columns):
    embedding = random_embedding(distance, reverses, columns)

    def one(anchor, link, answer):
        start, end = (answer, anchor) if link % 2 and not reverses else (anchor, answer)
        matrix = (embedding.reverses if link % 2 and reverses else embedding.relations)[link // 2]
        product, target = multiply(matrix, embedding.entities[start]), embedding.entities[end]
        return 0.25 * np.sum(-((product - target) ** 2) if distance else product * target) + embedding.offsets[answer]

    anchors, links = np.divmod(np.arange(30), 6)
    expected = [[one(anchor, link, answer) for answer in range(5)] for anchor, link in zip(anchors, links, strict=True)]
    assert embedding.scores(anchors, links) == pytest.approx(np.array(expected), abs=1e-4)


def test_a_reverse_of_zeros_gives_way_to_the_forward_matrix():
    embedding = random_embedding(True, True, 2)
    partly = replace(embedding, reverses=embedding.reverses * np.float32([1, 0, 1])[:, None, None, None])
    asked = np.array([4, 4]), np.array([1, 3])
    assert partly.scores(*asked)[0] == pytest.approx(embedding.scores(*asked)[0])
    assert partly.scores(*asked)[1] == pytest.approx(replace(embedding, reverses=None).scores(*asked)[1])


@pytest.mark.parametrize("reverses", [False, True])
def test_stored_form_gives_the_same_scores(reverses):
    embedding = random_embedding(True, reverses, 2)
    loaded = from_tensors(Embedding, load(save(to_tensors(embedding))))
    asked = np.divmod(np.arange(30), 6)
    assert np.array_equal(loaded.scores(*asked), embedding.scores(*asked))
    assert loaded.readings == {2: 1}


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
@pytest.mark.parametrize("distance", [False, True])
def test_arrays_and_tensors_get_the_embeddings_own_scores(kind, distance):
    embedding, anchors, relations = random_embedding(distance, True, 2), np.arange(5), np.arange(5) % 3
    expected = (embedding.scores(anchors, 2 * relations) - embedding.offsets) / embedding.scale
    entities = kind(embedding.entities)
    queries = flat(multiply(kind(embedding.relations[relations]), entities))
    assert np.asarray(closeness(queries, flat(entities), distance)) == pytest.approx(expected, abs=1e-4)
    assert np.asarray(paired_closeness(queries, flat(entities), distance)) == pytest.approx(
        expected.diagonal(), abs=1e-4
    )
