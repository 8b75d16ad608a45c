from tests.support.calls import ok, post_facts, problem, ring


def decide(http, graph, *pairs):
    body = {"pairs": [{"left": left, "right": right, "same": same} for left, right, same in pairs]}
    return http.post(f"/v1/graphs/{graph}/matches", json=body)


def listed(http, graph, **params):
    items = ok(http.get(f"/v1/graphs/{graph}/matches", params=params))["items"]
    return [(one["left"], one["right"], one["same"]) for one in items]


def test_decisions_are_stored_reversed_and_withdrawn(http, graph):
    post_facts(http, graph, ring())
    reply = ok(decide(http, graph, ("n1", "n0", True), ("n2", "n3", False), ("n0", "n1", True), ("n4", "n5", True)))
    assert reply == {"added": 3, "existing": 1, "withdrawn": 0, "revision": 1}
    reply = ok(decide(http, graph, ("n0", "n1", False), ("n5", "n4", None), ("n6", "n7", None), ("n2", "n3", False)))
    assert reply == {"added": 1, "existing": 2, "withdrawn": 1, "revision": 1}
    assert listed(http, graph) == [("n2", "n3", False), ("n0", "n1", False)]
    assert listed(http, graph, name="n1") == [("n0", "n1", False)]
    assert listed(http, graph, same=True) == []
    cursor = ok(http.get(f"/v1/graphs/{graph}/matches", params={"limit": 1}))["next_cursor"]
    assert listed(http, graph, cursor=cursor) == [("n0", "n1", False)]
    ok(http.post(f"/v1/graphs/{graph}/entities/delete", json={"names": ["n3"]}))
    assert listed(http, graph) == [("n0", "n1", False)]
    assert http.delete(f"/v1/graphs/{graph}").is_success
    post_facts(http, graph, ring())
    assert listed(http, graph) == []


def test_a_bad_decision_stores_none(http, graph):
    problem(decide(http, graph, ("n0", "n1", True)), 404, "unknown_graph")
    post_facts(http, graph, ring())
    good = ("n0", "n1", True)
    problem(decide(http, graph, good, ("n2", "nobody", True)), 404, "unknown_name")
    problem(decide(http, graph, good, ("n2", "next", True)), 404, "unknown_name")
    problem(decide(http, graph, good, ("n2", "n2", True)), 422, "invalid_request")
    problem(decide(http, graph, good, ("n1", "n0", False)), 422, "contradiction")
    assert listed(http, graph) == []
