import numpy as np
import pytest
from scipy.special import log_softmax

from relatrix_models.data.graph import Answers, as_questions
from relatrix_models.embedding.extension.objective import Batch, Tables, gradients
from relatrix_models.embedding.mre import Embedding


@pytest.mark.parametrize("distance", [False, True])
@pytest.mark.parametrize("columns", [1, 2])
def test_the_gradient_is_that_of_the_embeddings_own_softmax(distance, columns):
    rng = np.random.default_rng(0)
    entities, links, offsets = rng.normal(size=(5, 2, columns, 3)), rng.normal(size=(4, 2, 2, 3)), rng.normal(size=5)
    facts = np.array([[3, 0, 1], [3, 0, 4], [0, 1, 4], [4, 1, 4], [1, 0, 2]])
    free_entities, free_links = np.array([3, 4]), np.array([2, 3])

    def loss():
        anchors, asked, answers = as_questions(facts)
        scores = Embedding(entities, links[0::2], links[1::2], distance, offsets, 0.5).scores(anchors, asked)
        return -log_softmax(scores, axis=1)[np.arange(len(answers)), answers].sum()

    anchors, asked = np.unique(np.column_stack(as_questions(facts)[:2]), axis=0).T
    count = len(anchors)
    batch = Batch(anchors, asked, np.ones(count), np.array([3, 4, 0, 1, 2]), np.zeros(5), np.full(count, -np.inf))
    found = gradients(Tables(entities, links, offsets, distance, 0.5), batch, Answers(facts), free_entities, free_links)
    for table, free, gradient in zip((entities, links), (free_entities, free_links), found, strict=True):
        direction, before = rng.normal(size=table[free].shape), loss()
        table[free] += 1e-6 * direction
        assert (loss() - before) / 1e-6 == pytest.approx(gradient.ravel() @ direction.ravel(), rel=1e-3)
