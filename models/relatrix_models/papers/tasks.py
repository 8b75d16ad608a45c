"""The toy graphs of Sutskever and Hinton (2008), as named facts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Graph, Triples

Fact = tuple[str, str, str]  # subject, relation, object

MODULUS = 12  # the paper's

# Figure 1(a): two trees of one shape. Each row is a husband, a wife, their son and their daughter.
_FAMILIES = (
    ("Christopher", "Penelope", "Arthur", "Victoria"),
    ("Andrew", "Christine", "James", "Jennifer"),
    ("James", "Victoria", "Colin", "Charlotte"),
    ("Aurelio", "Maria", "Pierino", "Giannina"),
    ("Bortolo", "Emma", "Pietro", "Doralice"),
    ("Pietro", "Giannina", "Alberto", "Mariemma"),
)
_CHILDLESS_COUPLES = (("Arthur", "Margaret"), ("Charles", "Jennifer"), ("Pierino", "Grazia"), ("Marcello", "Doralice"))
_COUNTERPARTS = (
    ("has_father", "has_mother"),
    ("has_husband", "has_wife"),
    ("has_son", "has_daughter"),
    ("has_brother", "has_sister"),
    ("has_uncle", "has_aunt"),
    ("has_nephew", "has_niece"),
)


def family_facts() -> list[Fact]:
    """The 112 facts of the two family trees. Uncles and aunts include those by marriage."""
    couples = [(husband, wife) for husband, wife, _, _ in _FAMILIES] + list(_CHILDLESS_COUPLES)
    siblings = {pair for _, _, son, daughter in _FAMILIES for pair in ((son, daughter), (daughter, son))}
    facts: list[Fact] = []
    for husband, wife in couples:
        facts += [(husband, "has_wife", wife), (wife, "has_husband", husband)]
    for father, mother, son, daughter in _FAMILIES:
        facts += [(son, "has_sister", daughter), (daughter, "has_brother", son)]
        for parent in (father, mother):
            facts += [(parent, "has_son", son), (parent, "has_daughter", daughter)]
        for child in (son, daughter):
            facts += [(child, "has_father", father), (child, "has_mother", mother)]
        for uncle, aunt in couples:
            if any((parent, other) in siblings for parent in (father, mother) for other in (uncle, aunt)):
                for child, role in ((son, "has_nephew"), (daughter, "has_niece")):
                    facts += [(child, "has_uncle", uncle), (child, "has_aunt", aunt)]
                    facts += [(uncle, role, child), (aunt, role, child)]
    return facts


def family_definitions() -> list[Fact]:
    """The 12 higher-order facts that pair each relation with its counterpart of the other sex."""
    return [(one, "higher_oppsex", other) for pair in _COUNTERPARTS for one, other in (pair, pair[::-1])]


def addition_facts(modulus: int = MODULUS) -> list[Fact]:
    """Facts such as ``(5, +3, 8)``: 144 modulo 12."""
    return [(str(a), f"+{b}", str((a + b) % modulus)) for b in range(modulus) for a in range(modulus)]


def arithmetic_facts(modulus: int = MODULUS) -> list[Fact]:
    """Addition and multiplication, such as ``(5, +3, 8)`` and ``(8, ×2, 4)``: 288 facts modulo 12."""
    products = [(str(a), f"×{b}", str(a * b % modulus)) for b in range(modulus) for a in range(modulus)]
    return addition_facts(modulus) + products


def addition_definitions(modulus: int = MODULUS) -> list[Fact]:
    """``plus``, ``minus`` and ``inverse``: 36 higher-order facts modulo 12."""
    facts: list[Fact] = []
    for a in range(modulus):
        opposite = f"+{-a % modulus}"
        facts += [(str(a), "plus", f"+{a}"), (str(a), "minus", opposite), (f"+{a}", "inverse", opposite)]
    return facts


@dataclass(frozen=True)
class Numbering:
    """Ids for the names of a toy world, in which a name is a relation if some fact uses it as one."""

    entities: tuple[str, ...]
    relations: tuple[str, ...]

    @classmethod
    def of(cls, facts: Sequence[Fact], last: str | None = None) -> "Numbering":
        """Names go in sorted order, but for the relation ``last``, which can then be left out and added later."""
        relations = {relation for _, relation, _ in facts}
        entities = {name for fact in facts for name in fact} - relations
        return cls(tuple(sorted(entities)), tuple(sorted(relations, key=lambda name: (name == last, name))))

    def triples(self, facts: Iterable[Fact]) -> Triples:
        """The facts by their ids, sorted."""
        ids = {name: number for names in (self.entities, self.relations) for number, name in enumerate(names)}
        return np.array(sorted([ids[name] for name in fact] for fact in facts), dtype=np.int64).reshape(-1, 3)

    def graph(self, facts: Sequence[Fact]) -> Graph:
        """A graph of these facts. One whose subject or object names a relation is higher-order."""
        slots = np.zeros((len(self.relations), 2), dtype=bool)
        for subject, relation, object_ in facts:
            slots[self.relations.index(relation)] = subject in self.relations, object_ in self.relations
        return Graph(len(self.entities), len(self.relations), self.triples(facts), slots)
