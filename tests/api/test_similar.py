from tests.support.calls import as_facts, batch, names, ok, post_facts, problem, trained


def similar(http, graph, name, **more):
    return ok(http.get(f"/v1/graphs/{graph}/similar", params={"name": name, **more}))


def put(http, graph, entities):
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))


def test_entities_with_the_same_links_are_alike_even_when_newer_than_the_model(sqlite_server, graph):
    http = sqlite_server.http
    facts = [(f"p{n}", relation, f"{relation}{n % 3}") for n in range(12) for relation in ("club", "town", "job")]
    trained(http, graph, facts)
    reply = similar(http, graph, "p0", limit=3)
    assert (set(names(reply)), reply["model_version"], reply["warnings"]) == ({"p3", "p6", "p9"}, 1, [])
    assert similar(http, graph, "p0", limit=1000)["answers"][:3] == reply["answers"]
    post_facts(http, graph, [("new", "club", "club1")])
    reply = similar(http, graph, "new", limit=3)
    assert (names(reply), reply["stale"], reply["warnings"][0]["code"]) == (["p1", "p10", "p4"], True, "not_in_model")
    for name in ("p", "club"):
        problem(http.get(f"/v1/graphs/{graph}/similar", params={"name": name}), 404, "unknown_name")


def test_attributes_make_entities_alike_and_a_type_narrows(http, graph):
    rows = [("a", 10, "red", "cup"), ("b", 11, "red", "cup"), ("c", 90, "red", "jug"), ("d", 95, "blue", "jug")]
    put(
        http,
        graph,
        [{"name": n, "label": n.upper(), "type": t, "attributes": {"size": s, "colour": c}} for n, s, c, t in rows],
    )
    answers = similar(http, graph, "a")["answers"]
    assert [(one["rank"], one["name"], one["label"]) for one in answers] == [
        (1, "b", "B"),
        (2, "c", "C"),
        (3, "d", "D"),
    ]
    assert names(similar(http, graph, "a", type="jug", limit=1)) == ["c"]
    problem(http.get(f"/v1/graphs/{graph}/similar", params={"name": "a", "type": "mug"}), 404, "unknown_name")


def test_texts_are_alike_by_their_words(sqlite_server, graph):
    http, texts = sqlite_server.http, {"a": "A small red cup", "b": "Quartz wristwatch", "c": "cup, red and small"}
    ok(http.post(f"/v1/graphs/{graph}/attributes", json={"attributes": [{"name": "about", "kind": "text"}]}))
    put(http, graph, [{"name": name, "attributes": {"about": text}} for name, text in texts.items()])
    assert names(similar(http, graph, "a")) == ["c"]


def test_a_shared_value_or_a_nearby_number_is_evidence(sqlite_server, graph):
    http = sqlite_server.http
    post_facts(http, graph, [(f"b{n}", "species", f"s{n // 50}") for n in range(1, 150)])
    put(http, graph, [{"name": f"b{n}", "attributes": {"isle": f"i{n // 50}", "mass": n}} for n in range(150)])
    right, wrong = batch(http, graph, "explain", "facts", as_facts([("b0", "species", one) for one in ("s0", "s1")]))
    best = right["evidence"][0]
    assert (best["rule"], best["support"], best["confidence"]) == ('species(X, "s0") ⇐ isle(X, "i0")', 49, 0.98)
    assert wrong["evidence"] == []
    put(http, graph, [{"name": "b0", "attributes": {"isle": None}}])
    (right,) = batch(http, graph, "explain", "facts", as_facts([("b0", "species", "s0")]))
    assert [(one["rule"], one["support"]) for one in right["evidence"]] == [('species(X, "s0") ⇐ 0 ≤ mass(X) ≤ 10', 10)]
