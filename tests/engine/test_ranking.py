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
    return np.array(sorted(numbers), dtype=np.int64)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    scores=st.lists(st.integers(0, 2), min_size=8, max_size=8),
    sets=st.tuples(some, some, some, st.none() | some),
    known=st.sampled_from(["first", "exclude", "ranked"]),
    limit=st.integers(1, 11),
)
def test_choosing_the_top_agrees_with_a_full_sort(scores, sets, known, limit):
    stored, denied, emptied, only = sets[0], sets[1] - sets[0], sets[2] - sets[0], sets[3]
    score_of = dict(zip(IN_MODEL, scores, strict=True))
    pool = {"first": score_of.keys() | stored, "exclude": score_of.keys() - stored, "ranked": score_of.keys()}[known]
    pool = [n for n in pool - denied - emptied if only is None or n in only]
    pool.sort(key=lambda n: (known == "first" and n not in stored, -score_of.get(n, -np.inf), NAMES[n]))

    query = Query(subject="s", relation="r", known=known, limit=limit)
    wanted = Wanted(query, None if only is None else ids(only), ids(stored), ids(denied))
    scored = Scored(Space(np.array(IN_MODEL)), np.float32(scores), np.isin(IN_MODEL, ids(emptied)))
    assert [(name, is_stored) for _, name, _, _, is_stored in choose(NAMES, wanted, scored)] == [
        (NAMES[n], n in stored) for n in pool[:limit]
    ]
