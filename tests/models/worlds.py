"""Small named graphs with a model of each. A model is trained once, however many tests use it."""

import json
import random
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from relatrix_models.extend import extend
from relatrix_models.fitting.control import Control
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.papers.tasks import Numbering, addition_definitions, addition_facts, family_facts
from relatrix_models.train import train


@dataclass(frozen=True, eq=False)
class World:
    facts: list
    names: Numbering
    model: Model
    report: dict

    @classmethod
    def trained(cls, facts, names=None, **options):
        names = names or Numbering.of(facts)
        model, report = train(names.graph(facts), TrainOptions(**options), Control(), names.relations)
        return cls(facts, names, model, json.loads(json.dumps(report, allow_nan=False)))

    def extended(self, add=(), delete=(), mode="frozen", false=(), new_relations=()):
        facts = [fact for fact in self.facts if fact not in delete] + list(add)
        relations = tuple(dict.fromkeys([*self.names.relations, *(fact[1] for fact in add), *new_relations]))
        entities = dict.fromkeys([*self.names.entities, *(name for fact in add for name in fact[::2])])
        names = Numbering(tuple(name for name in entities if name not in relations), relations)
        graph = replace(names.graph(facts), false_facts=names.triples(false))
        model, report = extend(self.model, graph, mode, 0, Control())
        return World(facts, names, model, json.loads(json.dumps(report, allow_nan=False)))

    def ask(self, subject, relation):
        """Every candidate's probability, in the model's order."""
        anchors, links = self.ids(subject), np.array([2 * self.names.relations.index(relation)])
        scores = self.model.ranker.scores(anchors, links)
        chances = self.model.probabilities(anchors, links, scores)[0]
        return {self.names.entities[column]: chances[column] for column in np.argsort(-scores[0])}

    def best(self, subject, relation):
        return next(iter(self.ask(subject, relation)))

    def check(self, facts, prior=0.5):
        return np.concatenate([self.model.check(self.names.triples([fact]), prior) for fact in facts])

    def ids(self, *entities):
        return np.array([self.names.entities.index(name) for name in entities])

    def named(self, facts):
        return [(self.names.entities[s], self.names.relations[r], self.names.entities[o]) for s, r, o in facts]


WITHHELD_KIN = [("Colin", "has_father", "James"), ("Grazia", "has_husband", "Pierino")]
GROUPS, MEMBERS = 8, 25


@cache
def family():
    return World.trained([fact for fact in family_facts() if fact not in WITHHELD_KIN])


@cache
def addition():
    """Modulo 12. ``+1`` is known by its definition alone, and ``+4`` not at all."""
    facts = [fact for fact in addition_facts() + addition_definitions() if fact[1] != "+1" and "+4" not in fact]
    return World.trained(facts, Numbering.of([*facts, ("0", "+1", "1")]))


def member_facts(name, group, rng):
    """A group has its own town, language and six clubs. A member is in three of them, and has two random hobbies."""
    clubs = [(name, "member_of", f"club {group}.{club}") for club in rng.sample(range(6), 3)]
    hobbies = [(name, "enjoys", f"hobby {hobby}") for hobby in rng.sample(range(30), 2)]
    return [(name, "lives_in", f"town {group}"), (name, "speaks", f"language {group}"), *clubs, *hobbies]


@cache
def society_facts():
    """The stored facts, and a tenth more that are true but withheld."""
    rng = random.Random(0)
    people = [(f"person {group}.{number}", group) for group in range(GROUPS) for number in range(MEMBERS)]
    facts = [fact for name, group in people for fact in member_facts(name, group, rng)]
    rng.shuffle(facts)
    return facts[len(facts) // 10 :], facts[: len(facts) // 10]


@cache
def society():
    return World.trained(society_facts()[0], form="block_diagonal", blocks=8, epochs=30, max_seconds=600)


BORN_IN, PART_OF, CITIZEN_OF = range(3)


def citizens(people=400, towns=40, countries=10):
    """Everyone is a citizen of the country of their birthplace."""
    born = np.random.default_rng(0).integers(towns, size=people)
    facts = [[people + town, PART_OF, people + towns + town % countries] for town in range(towns)]
    facts += [[person, BORN_IN, people + town] for person, town in enumerate(born)]
    facts += [[person, CITIZEN_OF, people + towns + town % countries] for person, town in enumerate(born)]
    return np.array(facts)
