import json
import random

import pytest

from tests.support.calls import ok, problem, run_job


def equality_pairs(count, length=10):
    rng = random.Random(0)
    vectors = [[rng.randint(0, 1) for _ in range(length)] for _ in range(2 * count)]
    pairs = [
        (left, right) for left, other in zip(vectors[:count], vectors[count:], strict=True) for right in (left, other)
    ]
    return [{"left": left, "right": right, "label": left == right} for left, right in pairs]


def test_a_comparator_is_trained_versioned_served_and_deleted(http, graph):
    base = f"/v1/comparators/{graph}"
    assert run_job(http, f"{base}/train", {"pairs": equality_pairs(60)})["result"]["model_version"] == 1
    ones = [1] * 10
    pairs = [{"left": ones, "right": ones}, {"left": ones, "right": [0, *ones[1:]]}, {"left": [1], "right": [1]}]
    same, near_miss, short = ok(http.post(f"{base}/compare", json={"pairs": pairs}))["results"]
    assert (same["holds"], near_miss["holds"], short["error"]["code"]) == (True, False, "wrong_length")

    run_job(http, f"{base}/train", {"pairs": equality_pairs(60), "fusion": "none", "preset": "paper"})
    assert ok(http.get(base)).items() >= {"versions": [1, 2], "fusion": "none", "length": 10}.items()
    assert ok(http.post(f"{base}/compare", json={"pairs": pairs, "model_version": 1}))["results"][0] == same
    assert graph in [one["name"] for one in ok(http.get("/v1/comparators"))["items"]]
    assert http.delete(base).status_code == 204
    problem(http.post(f"{base}/compare", json={"pairs": pairs}), 404, "unknown_comparator")


@pytest.mark.parametrize(
    ("second", "code", "cause"),
    [
        ({"left": [0, 1], "right": [0], "label": False}, "invalid_request", "length"),
        ({"left": [0], "right": [1], "label": False}, "invalid_request", "pairs[1] has length 1"),
        ({"left": [0, float("nan")], "right": [0, 1], "label": False}, "invalid_json", "NaN"),
        ({"left": [0, 0], "right": [0, 0], "label": True}, "invalid_request", "same label"),
    ],
)
def test_pairs_that_cannot_be_learned_from_are_refused(sqlite_server, graph, second, code, cause):
    body = json.dumps({"pairs": [{"left": [0, 1], "right": [0, 1], "label": True}, second]})
    assert (
        cause in problem(sqlite_server.http.post(f"/v1/comparators/{graph}/train", content=body), 422, code)["detail"]
    )
