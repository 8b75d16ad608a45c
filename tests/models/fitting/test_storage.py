from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.storage import OUTLINE, from_tensors, json_to_tensor, to_tensors


@dataclass
class Leaf:
    weights: NDArray[np.float32]


@dataclass
class Stump:
    depth: int


@dataclass
class Tree:
    first: Leaf | None
    rest: tuple[Leaf | Stump, ...]
    named: dict[str, Leaf]
    notes: dict[str, Any]


def test_a_dataclass_comes_back_from_its_arrays():
    leaf = Leaf(np.arange(3, dtype=np.float32))
    notes = {"tensor": [1, {"class": None}]}
    tensors = to_tensors(Tree(leaf, (Stump(np.int64(2)), leaf), {"a.b": leaf}, notes))
    assert set(tensors) == {"first.weights", "rest.1.weights", "named.0.weights", OUTLINE}
    tree = from_tensors(Tree, tensors)
    assert (tree.rest[0], tree.notes, type(tree.rest)) == (Stump(2), notes, tuple)
    assert tree.named["a.b"].weights.tolist() == [0, 1, 2]


def test_a_file_makes_only_the_annotated_classes():
    with pytest.raises(KeyError):
        from_tensors(Leaf, {OUTLINE: json_to_tensor({"class": "Stump", "fields": {"depth": 1}})})


def test_only_a_deadline_that_has_passed_leaves_work_out():
    unlimited, passed = Deadline.after(None), Deadline.after(0)
    assert unlimited.part(0).allows("rules")
    assert not passed.part(0.5).allows("rules")
    assert (unlimited.left_out, passed.left_out) == ([], ["rules"])
