import re

from relatrix.cli.quality import show_model

GOOD = {"mrr": 0.9, "hits_at_1": 0.8, "hits_at_3": 0.95, "hits_at_10": 1.0}
PLAIN = dict.fromkeys(GOOD, 0.25)
MADE = {"model_version": 2, "seconds": 1.5}


def test_a_training_is_shown_beside_its_baselines(capsys):
    gap = {"relation": "genre", "side": "object", "missing": 70, "grouped_by": ["album"], "baseline": PLAIN} | GOOD
    sex = {"kind": "category", "accuracy": 0.5, "baseline": 0.52, "beats_baseline": False}
    metrics = GOOD | {"baseline": PLAIN, "gaps": [gap], "attributes": {"sex": sex}, "estimated": False}
    show_model(MADE | {"metrics": metrics, "activated": False, "warnings": [{"code": "cut_short", "detail": "Short."}]})
    shown, warned = capsys.readouterr()
    assert re.search(r"The model +0\.900.*\n *Most frequent answer +0\.250", shown)
    assert re.search(r"genre +70 objects, in groups by album +80% +25%", shown)
    assert re.search(r"sex +50% right +52% \(commonest\) +no better than the baseline", shown)
    assert "not activated" in shown
    assert "estimates" not in shown
    assert warned == "Warning: Short.\n"


def test_an_extension_says_that_it_estimates_and_warns_once(capsys):
    grown = {"new_entities": 1, "new_relations": 0, "old_questions": GOOD, "new_questions": PLAIN, "retrain_due": True}
    due = {"code": "retrain_due", "detail": "A full retrain is due: it has doubled."}
    show_model(MADE | grown | {"metrics": GOOD | {"estimated": True}, "warnings": [due]})
    shown, warned = capsys.readouterr()
    assert "are estimates" in shown
    assert warned.count("retrain is due") == 1
