import pytest

from relatrix_models.comparison import compare_reports, would_do_harm

CUT_SHORT = [{"code": "cut_short", "detail": ""}]
GUESSING = [{"code": "no_better_than_baseline", "detail": "On held-out facts its MRR is 0.100, which is not"}]
WEAK_ATTRIBUTE = [{"code": "no_better_than_baseline", "detail": "Nothing predicts 'a' better than the commonest"}]


def links(mrr, warnings=(), **chosen):
    chosen = {"targets": [], "held_out_in_groups": []} | chosen
    return {"metrics": {"mrr": mrr, "held_out": 1000}, "chosen": chosen, "warnings": warnings}


def cells(**accuracies):
    attributes = {
        name: {"accuracy": accuracy, "baseline": 0.5, "beats_baseline": accuracy > 0.51}
        for name, accuracy in accuracies.items()
    }
    return links(None) | {"metrics": {"mrr": None, "held_out": 0, "attributes": attributes}}


CASES = {
    "higher": (links(0.51), links(0.5), True, False),
    "a little lower": (links(0.495), links(0.5), False, False),
    "a little lower than an estimate": (links(0.495), links(0.5, mode="frozen"), True, False),
    "much lower": (links(0.3), links(0.5), False, True),
    "much lower than format 1": (links(0.3), links(0.5) | {"chosen": {}}, False, True),
    "harder targets": (links(0.3, targets=["genre"]), links(0.5), True, False),
    "easier targets, cut short": (links(0.9, CUT_SHORT, targets=["genre"]), links(0.5), False, False),
    "other validation facts": (links(0.3, validation=200), links(0.5), True, False),
    "gaps in groups": (links(0.5, held_out_in_groups=["genre"]), links(0.8), True, False),
    "not measured": (links(None), links(0.5), False, False),
    "the active one not measured": (links(0.5, CUT_SHORT), links(None), True, False),
    "a new attribute that is hard": (cells(a=0.91, b=0.5), cells(a=0.9), True, False),
    "a worse attribute": (cells(a=0.6, b=1), cells(a=0.9), False, True),
}


@pytest.mark.parametrize(("new", "active", "better", "warned"), CASES.values(), ids=CASES)
def test_two_models_are_compared_only_on_the_same_questions(new, active, better, warned):
    found, warnings = compare_reports(new, active, active_is_stale=False)
    assert (found, [warning["code"] for warning in warnings]) == (better, ["worse_than_active"] * warned)


HARM = {
    "a little lower": (links(0.48), links(0.5), False),
    "much lower": (links(0.3), links(0.5), True),
    "guessing": (links(0.1, GUESSING), links(0.11), True),
    "both guessing": (links(0.1, GUESSING), links(0.11, GUESSING), False),
    "one weak attribute": (links(0.5, WEAK_ATTRIBUTE), links(0.5), False),
    "no attribute predicted": (cells(b=0.5), cells(a=0.9), True),
}


@pytest.mark.parametrize(("new", "active", "harms"), HARM.values(), ids=HARM)
def test_only_a_clearly_worse_model_would_do_harm(new, active, harms):
    assert would_do_harm(new, active) is harms
