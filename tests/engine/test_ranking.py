import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from relatrix.engine.numbering import Space
from relatrix.engine.ranking import Scored, Wanted, choose
from relatrix.schemas.questions import Query

NAMES = list("hgfedcbaji")
IN_MODEL = [3, 1, 0, 7, 6, 5, 4, 2]
some = st.sets(st.integers(0, len(NAMES) - 1))


def ids(numbers):
    return None if numbers is None else np.array(sorted(numbers), dtype=np.int64)


def by_full_sort(scores, stored, denied, only, known, limit, emptied):
    score_of = dict(zip(IN_MODEL, scores, strict=True))
    pool = {"first": score_of.keys() | stored, "exclude": score_of.keys() - stored, "ranked": score_of.keys()}[known]
    pool = [n for n in pool - denied - emptied if only is None or n in only]
    pool.sort(key=lambda n: (known == "first" and n not in stored, -score_of.get(n, -np.inf), NAMES[n]))
    return [(NAMES[n], n in stored) for n in pool[:limit]]


def case(only):
    scores = st.lists(st.integers(0, 2), min_size=8, max_size=8)
    return st.tuples(scores, some, some, only, st.sampled_from(["first", "exclude", "ranked"]), st.integers(1, 11))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(narrowed=case(some), others=st.lists(case(st.none()), min_size=1, max_size=3), emptied=some)
def test_choosing_the_top_agrees_with_a_full_sort(narrowed, others, emptied):
    cases = [
        (scores, stored - emptied, denied - stored, *rest) for scores, stored, denied, *rest in (narrowed, *others)
    ]
    wanted = [
        Wanted(Query(subject="s", relation="r", known=known, limit=limit), ids(only), ids(stored), ids(denied))
        for _, stored, denied, only, known, limit in cases
    ]
    space, scores, barred = (
        Space(np.array(IN_MODEL)),
        np.float32([one[0] for one in cases]),
        np.isin(IN_MODEL, ids(emptied)),
    )
    alone = [choose(NAMES, one, Scored(space, row, barred)) for one, row in zip(wanted, scores, strict=True)]
    assert [[(name, known) for _, name, _, _, known in picks] for picks in alone] == [
        by_full_sort(*one, emptied) for one in cases
    ]
