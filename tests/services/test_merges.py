"""Random writes, imports, merges and undos, beside a plain model of what they should give."""

import io
import json
import random
from itertools import product

from relatrix.engine.aliases import Aliases, MergePair, cell_key
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import WriteEntities
from relatrix.schemas.facts import FactFilter, WriteFacts
from relatrix.schemas.files import ExportOptions, ImportOptions
from relatrix.schemas.merges import MergeFilter, NewMerge, WriteMerges
from relatrix.services import entities, fact_pages, facts, loading, merges, transfer
from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store import graphs, names
from relatrix.values import blocks
from tests.support.calls import as_facts

ENTITIES, RELATIONS, FIELDS = "abcde", "rs", ("label", "age", "town")


class Model:
    """Every name keeps its own values. What is seen comes from living through the merges and writes again.

    A key is a statement, or (entity, field).
    """

    def __init__(self):
        self.own = {}
        self.events = []  # ("merge", id, keep, drop) and ("write", keys)

    def replay(self):
        """The kept name of each name, and for each key that is seen, the stored key that speaks for it."""
        kept = {name: name for name in (*ENTITIES, *RELATIONS, *FIELDS, "new")}
        ranked = {key: [key] for key in self.own}
        for kind, *details in self.events:
            if kind == "write":
                ranked = {key: sorted(some, key=lambda one: one not in details[0]) for key, some in ranked.items()}
                continue
            keep, drop = kept[details[1]], kept[details[2]]
            kept = {name: keep if old == drop else old for name, old in kept.items()}
            joined = {}
            for key in sorted(ranked, key=lambda key: [name == drop for name in key]):
                joined.setdefault(tuple(kept[name] for name in key), []).extend(ranked[key])
            ranked = joined
        return kept, ranked

    def seen(self):
        return {key: self.own[some[0]] for key, some in self.replay()[1].items()}

    def resolved(self, key):
        return tuple(map(self.replay()[0].get, key))

    def write(self, given, imported=False):
        """Each key names a different thing. None deletes or clears."""
        seen, ranked = self.seen(), self.replay()[1]
        for key, value in given.items():
            resolved = self.resolved(key)
            if value is None:
                for variant in ranked.get(resolved, []):
                    del self.own[variant]
            elif self.own.get(key) != value or (seen[resolved] != value and (key == resolved or not imported)):
                self.own[key] = value
                self.events.append(("write", {key}))


def observed(service, graph):
    snapshot = loading.snapshot(service, loading.head(service, graph))
    found, cursor = {}, None
    while True:
        page = fact_pages.page(service, graph, FactFilter(limit=7, cursor=cursor))
        found |= {(fact.subject, fact.relation, fact.object): fact.holds for fact in page.items}
        if (cursor := page.next_cursor) is None:
            break
    assert len(found) == len(snapshot.rows)
    for number, (label, _, attributes) in snapshot.entities.described():
        cells = {"label": label, **attributes}
        found |= {(snapshot.names[number], field): value for field, value in cells.items() if value is not None}
    return found


def as_entity(key, value):
    name, field = key
    return {"name": name} | ({"label": value} if field == "label" else {"attributes": {field: value}})


def imported(service, graph, data):
    return transfer.import_file(service, graph, io.BytesIO(data), ImportOptions(filename="graph.jsonl"))


def distinct(model, rng, keys):
    return list({model.resolved(key): key for key in rng.sample(keys, 4)}.values())


def write_facts(service, graph, model, rng, from_file):
    keys = distinct(model, rng, list(product(ENTITIES, RELATIONS, ENTITIES[2:])))
    given, before = {key: rng.random() < 0.6 for key in keys}, model.seen()
    listed = [as_facts([key], holds=holds)[0] for key, holds in given.items()]
    if from_file:
        reply = imported(service, graph, "\n".join(map(json.dumps, [{"relatrix": 1}, *listed])).encode())
    else:
        reply = facts.write(service, graph, WriteFacts(facts=listed))
    model.write(given, from_file)
    assert reply.added == len(model.seen().items() - before.items())


def write_cells(service, graph, model, rng, from_file):
    keys = {key[0]: key for key in distinct(model, rng, list(product(ENTITIES, FIELDS)))}.values()
    given = {key: rng.choice(["x", "y", "z", *[None] * (not from_file)]) for key in keys}
    listed = [as_entity(key, value) for key, value in given.items()]
    if from_file:
        lines = [{"relatrix": 1}, *({"entity": one} for one in listed)]
        imported(service, graph, "\n".join(map(json.dumps, lines)).encode())
    else:
        entities.write(service, graph, WriteEntities(entities=listed).entities)
    model.write(given, from_file)


def delete(service, graph, model, rng, _):
    name, before = rng.choice(ENTITIES), model.seen()
    (kept,), chance = model.resolved([name]), rng.random()
    if chance < 0.15:
        existed = entities.delete(service, graph, [name]).deleted
        model.write({key: None for key in before if kept in key})
        if existed:
            of_others = [one for one in model.events if one[0] != "merge" or model.resolved([one[2]]) != (kept,)]
            model.events = of_others
    elif chance < 0.3:
        entities.write(service, graph, WriteEntities(entities=[{"name": name, "attributes": None}]).entities)
        model.write({(name, field): None for field in FIELDS[1:]})
    else:
        keys = distinct(model, rng, list(product(ENTITIES, RELATIONS, ENTITIES[2:])))
        reply = facts.delete(service, graph, WriteFacts(facts=as_facts(keys)).facts)
        model.write(dict.fromkeys(keys))
        assert reply.deleted == len(before) - len(model.seen())


def merge(service, graph, model, rng, _):
    keep, drop = rng.sample(RELATIONS if rng.random() < 0.15 else [*ENTITIES, "new"], 2)
    before, is_one = model.seen(), len(set(model.resolved([keep, drop]))) == 1
    try:
        reply = merges.write(service, graph, WriteMerges(merges=[NewMerge(keep=keep, drop=drop)]))
    except Refusal as refusal:
        code = refusal.problem.code
        reply = None
    if reply is None:
        assert code == ("merge_cycle" if is_one else "unknown_name")
        assert is_one or not any(model.resolved([drop])[0] in key for key in before)
        return
    assert reply.merges[0].existing == is_one
    if not is_one:
        model.events.append(("merge", reply.merges[0].id, keep, drop))
    after = model.seen()
    lost = {key: value for key, value in before.items() if after[model.resolved(key)] != value}
    assert {(one.dropped_from, one.attribute or one.field): one.dropped for one in reply.conflicts} == {
        key: value for key, value in lost.items() if len(key) == 2
    }
    assert {(one.subject, one.relation, one.object): one.holds for one in reply.contradictions} == {
        model.resolved(key): not holds for key, holds in lost.items() if len(key) == 3
    }


def undo(service, graph, model, rng, _):
    if made := [event for event in model.events if event[0] == "merge"]:
        model.events.remove(event := rng.choice(made))
        merges.undo(service, graph, event[1])


def spread_over_blocks(service, graph):
    """So that merges move cells between blocks, and into one that holds none."""
    padded = [one for name in ("ab", "cde") for one in (*name, *(f"{name}{n}" for n in range(blocks.SIZE)))]
    with service.database.writing() as connection:
        names.intern(connection, graphs.lock_or_create(connection, graph), padded)


def test_any_history_gives_what_the_model_does(tmp_path, database_url):
    rng = random.Random(database_url is None)
    live_through(Settings(data_dir=tmp_path, database_url=database_url), rng, 90)


def live_through(settings, rng, steps):
    model = Model()
    with Service.open(settings) as service:
        replica = Service(settings)
        spread_over_blocks(service, "g")
        for step in range(steps):
            may_delete = step < steps - 15  # so that something is left to export
            weights = [5, 5, 2 if may_delete else 0, 4 if step > 8 else 0, 1.5]
            (act,) = rng.choices([write_facts, write_cells, delete, merge, undo], weights)
            act(rng.choice([service, replica]), "g", model, rng, rng.random() < 0.3)
            assert observed(rng.choice([service, replica]), "g") == model.seen(), step
        replica.database.close()

        dump = b"".join(transfer.export(service, "g", ExportOptions(format="jsonl", entities=True)))
        imported(service, "copy", dump)
        copied = merges.page(service, "copy", MergeFilter()).items
        pairs = list(zip([event for event in model.events if event[0] == "merge"], copied, strict=True))
        for event, twin in rng.sample(pairs, len(pairs)):
            assert observed(service, "g") == observed(service, "copy") == model.seen()
            model.events.remove(event)
            merges.undo(service, "g", event[1])
            merges.undo(service, "copy", twin.id)
        assert observed(service, "g") == observed(service, "copy") == model.own


def test_choosing_among_many_names_agrees_with_the_model():
    """Trees of every shape, with writes between the merges."""
    rng = random.Random(0)
    for _ in range(40):
        groups = [[name] for name in range(30)]
        links, overrides = [], {}
        for clock in range(1, 60, 2):
            if len(groups) == 1:
                break
            kept, dropped = rng.sample(groups, 2)
            links.append(MergePair(clock, rng.choice(kept), rng.choice(dropped)))
            groups.remove(dropped)
            kept += dropped
            if rng.random() < 0.3:
                kept.insert(0, kept.pop(rng.randrange(len(kept))))
                overrides[cell_key(kept[0], 3)] = clock + 1
        aliases = Aliases(60, links, overrides)
        for size in (2, 5, 30):
            some = rng.sample(groups[0], size)
            chosen = aliases.choose([cell_key(name, 3) for name in some], overrides)
            assert chosen[0] == min(some, key=groups[0].index)
