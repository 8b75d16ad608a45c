from relatrix.engine.cache import Cache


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
