import random

from relatrix.schemas.facts import WriteFacts
from relatrix.services import facts, loading
from relatrix.services.context import Service
from relatrix.settings import Settings
from tests.support.calls import as_facts


def test_a_reader_that_catches_up_sees_exactly_what_was_written(tmp_path, database_url):
    """Reads come after one write, after a few, and after more than the change log keeps."""
    rng, expected = random.Random(0), {}
    with Service.open(Settings(data_dir=tmp_path, database_url=database_url)) as service:
        for turn in range(130):
            triples = [tuple(str(rng.randrange(3 + turn // 30)) for _ in range(3)) for _ in range(rng.randrange(1, 9))]
            holds = rng.choice([True, False, None]) if turn else True
            request = WriteFacts(facts=as_facts(triples), holds=bool(holds))
            if holds is None:
                facts.delete(service, "g", request.facts)
            else:
                facts.write(service, "g", request)
            expected |= dict.fromkeys(triples, holds)
            if turn < 20 or (turn < 50 and turn % 7 == 0) or turn == 129:
                seen = loading.snapshot(service, loading.head(service, "g"))
                rows = [(tuple(seen.names[n] for n in row[:3]), bool(row[3])) for row in seen.rows]
                assert sorted(rows) == sorted(item for item in expected.items() if item[1] is not None)
                assert seen.ids == {name: number for number, name in enumerate(seen.names)}
