from tests.support.crashes import survive


def test_a_few_kills_lose_nothing_and_leave_nothing_stuck(tmp_path, database_url):
    assert survive(tmp_path, database_url, kills=5)["batches acknowledged"] > 0
