import re

import pytest

from relatrix.settings import Settings
from tests.console.screen import button, confirm, expect, is_told, link, shows
from tests.support.calls import ENDLESS, ok, post_facts, ring, run_job, trained, under_way


@pytest.fixture
def busy_worker(http, graph):
    """Calling it keeps other jobs waiting, until what it gives is called."""

    def occupy():
        jobs = []
        for slot in range(Settings.model_fields["worker_jobs"].default):
            post_facts(http, f"{graph}-busy{slot}", ring())
            jobs.append(under_way(http, ok(http.post(f"/v1/graphs/{graph}-busy{slot}/train", json=ENDLESS), 202)))
        return lambda: [ok(http.post(f"/v1/jobs/{job['id']}/cancel")) for job in jobs]

    return occupy


def set_time_limit(page, seconds):
    page.get_by_text("Options").click()
    page.get_by_label("Time limit").fill(str(seconds))


def test_a_useless_model_is_not_called_ready_and_accepting_revives_no_graph(page, http, graph):
    post_facts(http, graph, [("a", "r", "b")])
    page.goto(f"/#/?graph={graph}")
    set_time_limit(page, -1)
    page.get_by_text("Options").click()
    button(page, "Train").click()
    expect(page.get_by_label("Time limit")).to_be_focused()
    page.get_by_label("Time limit").fill("1")
    button(page, "Train").click()
    shows(page, "do not rely on it")
    page.reload()
    shows(page, "too few to measure")
    expect(page.locator(".notice.good")).to_have_count(0)

    page.goto(f"/#/ask?graph={graph}&subject=b&relation=r")
    accept = page.get_by_role("button", name="Accept").first
    expect(accept).to_be_visible()
    assert http.delete(f"/v1/graphs/{graph}").status_code == 204
    accept.click()
    shows(page, "No such graph")
    assert http.get(f"/v1/graphs/{graph}").status_code == 404


def test_a_training_that_was_cut_short_says_so_in_plain_words(page, http, graph):
    job = trained(http, graph, ring(40), max_seconds=0.01, epochs=None, restarts=None, rules=False)
    page.goto(f"/#/train?graph={graph}&job={job['id']}")
    shows(page, "The time limit cut the training short")
    expect(page.locator(".notice.good")).to_have_count(0)
    link(page, "Models").click()
    shows(page, re.compile("unreliable|cut short"))


def test_updates_keep_their_advice_claim_no_figures_and_undo_no_rollback(page, http, graph, busy_worker):
    trained(http, graph, ring(12), rules=False)
    post_facts(http, graph, [("n1", "next", "n7"), ("n2", "skip", "n9")])
    page.goto(f"/#/train?graph={graph}")
    expect(page.get_by_role("img", name=re.compile(r"loss by epoch, ending at \d"))).to_be_visible()
    button(page, "Extend").click()
    shows(page, "Model 2 has not fully learned 2 changed facts")
    page.reload()
    shows(page, "Fine-tune to learn them")
    button(page, "Fine-tune").click()
    shows(page, "Model 3 has read everything")
    shows(page, "This model was not measured")

    free_worker = busy_worker()
    set_time_limit(page, 1)
    button(page, "Train again").click()
    shows(page, "Waiting for its turn")
    link(page, "Models").click()
    expect(page.get_by_role("row", name="Fine-tuning model 2")).to_contain_text("not measured")
    button(page, "Roll back: model 1").click()
    shows(page, "will not replace it")
    page.reload()
    free_worker()
    is_told(page, "Model 4 was made, but is not the one that answers questions")
    link(page, "Show").click()
    shows(page, "Another model was chosen")
    assert ok(http.get(f"/v1/graphs/{graph}"))["model_version"] == 1

    link(page, "See the models").click()
    button(page, "Delete: model 2").click()
    confirm(page, "Delete")
    shows(page, "Model 2 is deleted")
    assert [model["version"] for model in ok(http.get(f"/v1/graphs/{graph}/models"))["items"]] == [1, 3, 4]


def test_a_good_model_is_ready_only_while_it_is_active(page, http, countries):
    (job,) = ok(http.get("/v1/jobs", params={"graph": countries, "kind": "train"}))["items"]
    page.goto(f"/#/train?graph={countries}&job={job['id']}")
    shows(page, "Model 1 is ready")
    job = run_job(http, f"/v1/graphs/{countries}/extend", {"activate": False})
    page.goto(f"/#/train?graph={countries}&job={job['id']}")
    shows(page, "Model 2 was made, but is not the one that answers")
