from tests.support.crashes import survive


def test_a_few_kills_lose_nothing_and_leave_nothing_stuck(tmp_path):
    """The benchmark runs many more, on both databases."""
    assert survive(tmp_path, database_url=None, kills=3)["batches acknowledged"] > 0
