from relatrix.engine.cache import Cache


def test_the_least_recently_used_goes_first_and_an_oversized_item_stays_alone():
    cache = Cache(10)
    for key in "abb":
        cache.put(key, key.upper(), 4)
    assert (cache.get("a"), cache.bytes) == ("A", 8)
    cache.put("c", "C", 4)
    assert [cache.get(key) for key in "abc"] == ["A", None, "C"]
    cache.put("d", "D", 50)
    assert ([cache.get(key) for key in "acd"], cache.bytes) == ([None, None, "D"], 50)
