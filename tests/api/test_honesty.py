"""What a training says of its own model, and what it learns beyond links."""

import random

import pytest

from tests.support.calls import ask, batch, names, ok, post_facts, problem, run_job

QUICK = {"blocks": 8, "epochs": 15, "max_seconds": 600}


@pytest.fixture
def http(sqlite_server):
    return sqlite_server.http


def train(http, graph, **options):
    return run_job(http, f"/v1/graphs/{graph}/train", QUICK | options)["result"]


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def shop(rng, albums=240, tracks=6):
    """Tracks on albums by artists. An album has one genre, which is its artist's three times in four."""
    facts, genres = [], {}
    for album in range(albums):
        artist = album // 4
        facts.append((f"album {album}", "by", f"artist {artist}"))
        genre = f"genre {artist % 6 if rng.random() < 0.75 else rng.randrange(6)}"
        for track in (f"track {album}.{number}" for number in range(tracks)):
            facts.append((track, "on", f"album {album}"))
            genres[track] = genre
    return facts, genres


def test_gaps_that_come_in_groups_are_measured_and_filled_honestly(http, graph):
    facts, genres = shop(rng := random.Random(0), albums=720, tracks=2)  # an album is one case, so many are needed
    gone = {f"track {album}" for album in rng.sample(range(720), 144)}
    hidden = {track: genre for track, genre in genres.items() if track.partition(".")[0] in gone}
    post_facts(http, graph, facts + [(track, "genre", genre) for track, genre in genres.items() if track not in hidden])
    result = train(http, graph, targets=["genre"])
    (gap,) = result["metrics"]["gaps"]
    assert gap.items() >= {"relation": "genre", "side": "object", "missing": len(hidden), "grouped_by": ["on"]}.items()
    assert (codes(result), result["metrics"]["estimated"]) == ([], False)

    asked = [{"subject": track, "relation": "genre", "limit": 1} for track in hidden]
    best = [reply["answers"][0] for reply in batch(http, graph, "query", "queries", asked)]
    right = sum(answer["name"] == genre for answer, genre in zip(best, hidden.values(), strict=True)) / len(best)
    assert right > 0.55 > 0.3 > gap["baseline"]["hits_at_1"]
    assert gap["hits_at_1"] == pytest.approx(right, abs=0.15)
    assert sum(answer["probability"] for answer in best) / len(best) == pytest.approx(right, abs=0.15)


def test_a_poor_model_says_so_and_if_better_keeps_it_from_answering(http, graph):
    facts, genres = shop(random.Random(0))
    post_facts(http, graph, facts + [(track, "genre", genre) for track, genre in genres.items()])
    good = train(http, graph, activate="if_better")
    assert (good["activated"], codes(good)) == (True, [])
    poor = train(http, graph, activate="if_better", max_seconds=0.001, rules=False)
    assert (poor["activated"], codes(poor)) == (False, ["cut_short", "no_better_than_baseline", "worse_than_active"])
    assert ok(http.get(f"/v1/graphs/{graph}"))["model_version"] == 1
    assert codes(ok(http.get(f"/v1/graphs/{graph}/models/2"))) == codes(poor)

    post_facts(http, graph, [("track 0.9", "on", "album 0")])
    extended = run_job(http, f"/v1/graphs/{graph}/extend")["result"]
    assert extended["metrics"]["estimated"]


def test_a_graph_too_small_to_measure_says_so_and_an_unknown_target_is_refused(http, graph):
    post_facts(http, graph, [("a", "likes", "b")])
    assert codes(train(http, graph)) == ["too_few_facts"]
    refused = problem(http.post(f"/v1/graphs/{graph}/train", json={"targets": ["like"]}), 404, "unknown_name")
    assert refused["suggestions"] == ["likes"]


def test_false_statements_lower_an_answer_for_other_subjects_and_a_new_relation_gets_rules(http, graph):
    people = [f"person {number}" for number in range(300)]
    facts = [(name, "born_in", f"town {number % 30}") for number, name in enumerate(people)]
    facts += [(f"town {town}", "part_of", f"land {town % 10}") for town in range(30)]
    facts += [(name, "drinks", ("tea", "coffee")[number // 30 % 2]) for number, name in enumerate(people[:120])]
    post_facts(http, graph, facts)
    train(http, graph)
    favourite, other = names(ask(http, graph, subject=people[-1], relation="drinks", limit=2))
    post_facts(http, graph, [(name, "drinks", favourite) for name in people[120:-1]], holds=False)
    post_facts(http, graph, [(name, "citizen_of", f"land {number % 10}") for number, name in enumerate(people[:25])])
    run_job(http, f"/v1/graphs/{graph}/extend")
    assert names(ask(http, graph, subject=people[-1], relation="drinks", limit=1)) == [other]

    statement = {"subject": people[-1], "relation": "citizen_of", "object": "land 9"}
    assert names(ask(http, graph, subject=people[-1], relation="citizen_of", limit=1)) == ["land 9"]
    (explained,) = batch(http, graph, "explain", "facts", [statement])
    assert "born_in(X, A) ∧ part_of(A, Y)" in [one["rule"].partition("⇐ ")[2] for one in explained["evidence"]]


def test_an_entity_with_attributes_and_no_links_gets_answers_of_the_right_type_after_an_extend(http, graph):
    def person(number):
        return {"name": f"p{number}", "type": "Person", "attributes": {"trade": f"trade {number % 8}", "note": "text"}}

    guilds = [{"name": f"guild {number}", "type": "Guild"} for number in range(8)]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [*map(person, range(400)), *guilds]}))
    post_facts(http, graph, [(f"p{number}", "member_of", f"guild {number % 8}") for number in range(400)])
    train(http, graph)
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [person(403)]}))
    run_job(http, f"/v1/graphs/{graph}/extend")
    first, *others = ask(http, graph, subject="p403", relation="member_of", limit=8)["answers"]
    assert (first["name"], {one["name"][:5] for one in others}) == ("guild 3", {"guild"})
    assert first["probability"] > 0.7 > 0.1 > others[0]["probability"]
    assert names(ask(http, graph, object="guild 3", relation="member_of", known="exclude", limit=1)) == ["p403"]
