import random

import numpy as np

from relatrix.engine.mapped_snapshot import MappedSnapshot
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.facts import WriteFacts
from relatrix.services import compaction, facts, loading
from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store import facts as stored_facts
from relatrix.store import graphs, names, revisions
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


def test_a_folded_graph_and_its_later_writes_read_as_the_database_does(tmp_path, database_url, monkeypatch):
    """Some writes bring new names, new relations, or facts about relations, and a new process may start at any time."""
    monkeypatch.setattr(revisions, "COMPACTED_AT", 2)
    rng, mapped_snapshot = random.Random(0), 0
    with Service.open(Settings(data_dir=tmp_path, database_url=database_url)) as service:
        for turn in range(90):
            ends = [f"é{n}" for n in range(5 + turn // 10)] + ["r0"] * (turn in (40, 70))
            triples = [(rng.choice(ends), f"r{rng.randrange(2 + turn // 45)}", rng.choice(ends)) for _ in range(6)]
            holds = rng.choice([True, True, False, None]) if turn else True
            request = WriteFacts(facts=as_facts(triples), holds=bool(holds))
            facts.delete(service, "g", request.facts) if holds is None else facts.write(service, "g", request)
            at = loading.head(service, "g")
            if turn % 25 == 3:
                assert compaction.claim(service) == at.id
                assert compaction.claim(service) is None
                compaction.compact(service, at.id)
            with service.database.reading() as connection:
                graph = graphs.by_id(connection, at.id)
                fresh = loading.read(service, connection, graph, None)
                everything = stored_facts.everything(connection, at.id)
                plain = Snapshot(at.revision, names.since(connection, at.id, 0), everything, fresh.declared)
            for seen in (fresh, loading.snapshot(service, at)):
                mapped_snapshot += isinstance(seen, MappedSnapshot)
                assert_same(seen, plain)
        assert mapped_snapshot > 150
        assert len(service.files.listing("snapshots")) == 1


def assert_same(seen, plain):
    assert (list(seen.names), dict(seen.ids), seen.counts) == (plain.names, plain.ids, plain.counts)
    assert "nobody" not in seen.ids
    assert sorted(seen.rows.tolist()) == sorted(plain.rows.tolist())
    np.testing.assert_equal(vars(seen.kinds), vars(plain.kinds))
    anchors, links = (part.ravel() for part in np.indices((len(plain.names), 2 * len(plain.names))))
    for ours, theirs in ((seen.stored, plain.stored), (seen.denied, plain.denied)):
        assert sorted(zip(*ours.to_each(anchors, links), strict=True)) == sorted(
            zip(*theirs.to_each(anchors, links), strict=True)
        )
        for anchor in range(len(plain.names)):
            assert sorted(zip(*ours.around(anchor), strict=True)) == sorted(zip(*theirs.around(anchor), strict=True))
            for link in np.unique(theirs.edge_links).tolist():
                assert sorted(ours.to(anchor, link)) == sorted(theirs.to(anchor, link))
