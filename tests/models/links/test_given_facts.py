import numpy as np
import pytest

from relatrix_models.data import Graph
from relatrix_models.fitting import Control
from relatrix_models.options import TrainOptions
from relatrix_models.train import train

PEOPLE, KNOWS, HELPS = 400, 0, 1


def pairs(relation, shifts, people):
    return np.array([[person, relation, (person + shift) % PEOPLE] for person in people for shift in shifts])


@pytest.mark.parametrize("given_count", [80, 200], ids=["beside random folds", "alone"])
def test_given_facts_that_are_unlike_the_stored_ones_steer_the_ranking(given_count):
    """Most people help their neighbour. As in some published splits, no later fact joins two that are joined."""
    people = np.random.default_rng(0).permutation(PEOPLE)
    later = pairs(HELPS, [2], people[150:])
    helping = [pairs(HELPS, [1], people[:110]), pairs(HELPS, [2], people[110:150])]
    graph = Graph.plain(np.concatenate([pairs(KNOWS, [1], people), *helping]))
    given, test = later[:given_count], later[200:]
    options = TrainOptions(blocks=4, epochs=5)

    def share_right(model):
        return np.mean(model.ranker.scores(test[:, 0], 2 * test[:, 1]).argmax(axis=1) == test[:, 2])

    model, report = train(graph, options, Control(), validation=given)
    assert share_right(model) > 0.9 > 0.1 > share_right(train(graph, options, Control())[0])
    assert (report["chosen"]["validation"], report["chosen"]["held_out"] > 0) == (given_count, given_count == 80)
    assert len(model.graph.facts) == model.lineage.trained_facts == len(graph.facts)
