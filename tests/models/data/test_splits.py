import numpy as np

from relatrix_models.data.splits import NO_GROUP, assign_group_folds


def test_a_group_stays_in_one_fold_and_rows_with_no_group_are_spread():
    groups = np.concatenate([np.arange(50).repeat(6), np.full(50, NO_GROUP)])
    folds = assign_group_folds(groups, 5, np.random.default_rng(0))
    assert not np.ptp(folds[:300].reshape(50, 6), axis=1).any()
    assert set(folds[300:]) == set(range(5))


def test_only_the_given_share_of_groups_stays_whole():
    folds = assign_group_folds(np.arange(500).repeat(8), 5, np.random.default_rng(0), whole_share=0.3)
    assert 0.25 < np.mean(np.ptp(folds.reshape(500, 8), axis=1) == 0) < 0.35
