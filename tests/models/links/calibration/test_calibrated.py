import numpy as np
import pytest
from scipy.special import logit

from relatrix_models.data.graph import Adjacency, as_questions
from relatrix_models.fitting.calibration import measure_reliability
from relatrix_models.papers.tasks import family_facts
from tests.models.worlds import GROUPS, WITHHELD_KIN, World, addition, family, society, society_facts


def test_a_withheld_fact_of_a_regular_graph_is_likely_and_a_question_with_no_answer_has_no_likely_one():
    world = family()
    for subject, relation, answer in WITHHELD_KIN:
        assert world.ask(subject, relation)[answer] > 0.7
    assert max(world.ask("Colin", "has_wife").values()) < 0.2
    asked = {fact[:2] for fact in family_facts()}
    questions = [(name, relation) for name in world.names.entities for relation in world.names.relations]
    best = [max(world.ask(*question).values()) for question in questions if question not in asked]
    assert np.mean(np.array(best) > 0.5) < 0.03


def test_a_link_with_one_answer_gets_no_likely_second():
    first, second, *_ = family().ask("Charlotte", "has_father").items()
    assert first[0] == "James"
    assert first[1] > 0.9 > 0.1 > second[1]


def test_a_relation_known_only_by_its_definition_gives_likely_answers():
    for number in range(12):
        (name, first), (_, second), *_ = addition().ask(str(number), "+1").items()
        assert name == str((number + 1) % 12)
        assert first > 0.8 > 0.2 > second


def test_five_children_are_each_likely_whether_stored_or_inferred():
    facts = []
    for parent, count in enumerate([5, 5, 2, 3, 4, 2, 3, 4]):
        for child in (f"child {parent}.{number}" for number in range(count)):
            facts += [(child, "has_parent", f"parent {parent}"), (f"parent {parent}", "has_child", child)]
    world = World.trained([fact for fact in facts if fact[0] != "parent 0"], epochs=200)
    for parent in range(2):
        likely = {name for name, chance in world.ask(f"parent {parent}", "has_child").items() if chance > 0.5}
        assert likely == {f"child {parent}.{number}" for number in range(5)}


@pytest.mark.parametrize("world", [family, society])
def test_probabilities_follow_the_scores_and_depend_on_nothing_else_in_the_request(world):
    model, rng = world().model, np.random.default_rng(0)
    anchors, links = rng.integers(model.graph.entities, size=60), rng.integers(2 * model.graph.relations, size=60)
    scores = model.ranker.scores(anchors, links)
    chances = model.probabilities(anchors, links, scores)
    assert (np.diff(np.take_along_axis(chances, np.argsort(scores), axis=1)) >= -1e-6).all()
    assert 0 <= chances.min() <= chances.max() < 1
    columns = rng.integers(model.graph.entities, size=(60, 3))
    places = np.arange(60)[:, None], columns
    assert np.array_equal(model.probabilities(anchors, links, scores, places), chances[places])
    for row in range(60):
        alone = model.probabilities(anchors[row, None], links[row, None], scores[row, None])[:, columns[row]]
        assert alone[0] == pytest.approx(chances[row, columns[row]], abs=1e-5)


def test_ranked_answers_are_calibrated_on_facts_that_the_training_never_had():
    world = society()
    withheld = world.names.triples(society_facts()[1])
    anchors, links = np.unique(np.column_stack(as_questions(withheld)[:2]), axis=0).T
    chances = world.model.predict(anchors, links)
    chances[world.model.graph.answers.to_each(anchors, links)] = -1
    true = np.zeros(chances.shape, dtype=bool)
    true[Adjacency(withheld).to_each(anchors, links)] = True
    top = np.argsort(-chances)[:, :10]
    chances, true = np.take_along_axis(chances, top, 1), np.take_along_axis(true, top, 1)
    assert measure_reliability(chances.ravel(), true.ravel())["ece"] < 0.04
    assert true[chances > 0.8].mean() > 0.85
    assert true[chances < 0.05].mean() < 0.05


def true_and_false(relation):
    """Withheld facts of this relation, and the same with the next group's object."""
    true = [fact for fact in society_facts()[1] if fact[1] == relation]
    return true, [(subject, relation, f"{end[:-1]}{(int(end[-1]) + 1) % GROUPS}") for subject, _, end in true]


def test_checking_tells_withheld_facts_from_wrong_ones_and_nonsense_and_the_prior_shifts_the_odds():
    world, (true, false) = society(), true_and_false("lives_in")
    assert np.mean(world.check(true) > 0.5) > 0.9
    assert np.mean(world.check(false) < 0.5) > 0.9
    assert world.check([("town 0", "speaks", "hobby 1"), ("hobby 2", "lives_in", "person 0.1")]).max() < 0.2
    assert logit(world.check(false, prior=0.2)) == pytest.approx(logit(world.check(false)) + logit(0.2), abs=1e-3)


def test_stored_false_statements_teach_their_relation_and_leave_the_others_judged():
    """Clubs of a person's own group pass for true, until many such statements are known to be false."""
    world, true = society(), {fact for part in society_facts() for fact in part}
    people = [name for name in world.names.entities if name.startswith("person")]
    plausible = [(name, "member_of", f"club {name[7]}.{club}") for name in people for club in range(6)]
    false = [fact for fact in plausible if fact not in true]
    taught = world.extended(false=false[::2])
    assert taught.report["calibration"]["statements"]["false_statements"] == len(false[::2])
    before, after = world.check(false[1::20]), taught.check(false[1::20])
    assert (logit(before) - logit(after))[before > 0.5].mean() > 0.5
    for model in (taught, world.extended(false=false[:2])):
        true_towns, false_towns = true_and_false("lives_in")
        assert np.mean(model.check(true_towns) > 0.5) > 0.9 > 0.1 > np.mean(model.check(false_towns) > 0.5)
