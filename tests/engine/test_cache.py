from relatrix.engine.cache import Cache
from relatrix.services.memory import Keeper
from relatrix.settings import MEGABYTE


def test_the_least_recently_used_goes_first():
    cache = Cache(10)
    for number in (1, 2, 2):
        cache.put(("model", number), number, 4)
    assert (cache.get(("model", 1)), cache.bytes) == (1, 8)
    cache.put(("model", 3), 3, 4)
    assert [cache.get(("model", number)) for number in (1, 2, 3)] == [1, None, 3]


def test_the_facts_and_the_model_in_use_never_push_each_other_out():
    cache, keys = Cache(10), [("model", 1), ("facts", 2), ("model", 2)]
    for key in keys:
        cache.put(key, "held", 8)
    assert [cache.get(key) for key in keys] == [None, "held", "held"]


def test_a_new_version_supersedes_those_of_its_own_graph_alone():
    cache, keys = Cache(100), [("model", 1, 1), ("model", 2, 1), ("facts", 1), ("model", 1, 2)]
    for key in keys:
        cache.put(key, "held", 8)
    cache.supersede(keys[-1])
    assert ([cache.get(key) for key in keys], cache.bytes) == ([None, "held", "held", "held"], 24)


def test_items_that_are_larger_than_their_estimates_are_dropped_until_the_process_fits():
    cache = Cache(100 * MEGABYTE)
    keeper = Keeper(cache)
    for number in range(6):
        cache.put(("model", number), b"x" * 40 * MEGABYTE, 1000)
    keeper.tidy()
    held = [number for number in range(6) if cache.get(("model", number))]
    assert held == [4, 5]
