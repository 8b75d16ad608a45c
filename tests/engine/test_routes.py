import numpy as np
import pytest

from relatrix.engine import routes
from relatrix_models.data.graph import Adjacency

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
