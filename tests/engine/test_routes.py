import numpy as np
import pytest

from relatrix.engine import routes
from relatrix_models.data.graph import Adjacency
from relatrix_models.links import search_path

CHAIN = Adjacency(np.array([(0, 0, 1), (2, 1, 1), (2, 0, 3), (3, 0, 4), (0, 0, 5)]))


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_a_route_is_found_whatever_its_length(length):
    path = [0, 3, 0, 0][:length]
    assert routes.between(CHAIN, 0, path, length).tolist() == [list(range(length + 1))]
    assert routes.between(CHAIN, 4, path, length).tolist() == []


def test_past_the_limit_whole_starts_are_left_out_and_a_lone_one_avoids_hubs(monkeypatch):
    monkeypatch.setattr(routes, "_MOST_ROUTES", 25)
    stored = Adjacency(np.array([(n, 0, 100) for n in range(40)] + [(n, 0, 101) for n in range(11)]))
    assert routes.follow(stored, np.array([0]), [0, 1])[:, 1].tolist() == [101] * 10
    both = Adjacency(np.array([(n, 0, hub) for n in range(5) for hub in (100, 101)]))
    assert np.bincount(routes.follow(both, np.arange(5), [0, 1])[:, 0]).tolist() == [8, 8]


def test_a_walk_misses_no_stored_route_behind_a_hub():
    spokes = range(1, 1001)
    stored = Adjacency(np.array([(0, 0, n) for n in spokes] + [(n, 1, n + 1000) for n in spokes]))

    def step(anchors, link):
        chances = np.zeros((len(anchors), 2001), dtype=np.float32)
        chances[stored.to_each(anchors, np.full_like(anchors, link))] = 1
        return chances

    walked = search_path(step, 0, [0, 2], stored=stored)
    assert np.flatnonzero(walked.probabilities).tolist() == list(range(1001, 2001))
    assert walked.route_to(2000) == [(1000, 1), (2000, 1)]
