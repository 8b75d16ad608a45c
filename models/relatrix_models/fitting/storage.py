"""Saving a dataclass as named arrays, and making it again. Nothing is pickled.

An array is stored under its path, such as ``ranker.embedding.entities``. All else goes into one JSON *outline*. Loading
follows the class's annotations, so a file can make only the classes that they name. The fields' names are therefore
the stored format: to rename one, convert older files in ``relatrix_models.upgrade``.
"""

import json
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
Saved = TypeVar("Saved")

OUTLINE = "outline"

# For a dataclass field's ``metadata``.
NOT_SAVED = {"storage": "not saved"}  # it comes back with its default
INLINE = {"storage": "inline"}  # its name is left out of its arrays' paths


def to_tensors(value: object) -> Tensors:
    """The arrays of a dataclass, whose fields may be arrays, JSON values, dataclasses, and tuples or dicts of them."""
    tensors: Tensors = {}
    outline = _flatten(value, "", tensors)
    return tensors | {OUTLINE: json_to_tensor(outline)}


def from_tensors(kind: type[Saved], tensors: Tensors) -> Saved:
    """The instance of ``kind`` that ``to_tensors`` was given. Its arrays are those in ``tensors``, not copies."""
    return cast(Saved, _rebuild(kind, json_from_tensor(tensors[OUTLINE]), tensors))


def json_to_tensor(value: object) -> NDArray[np.uint8]:
    """A JSON value, as the bytes of its text."""
    return np.frombuffer(json.dumps(value).encode(), dtype=np.uint8)


def json_from_tensor(tensor: NDArray[Any]) -> Any:
    return json.loads(tensor.tobytes())


def add_prefix(prefix: str, tensors: Tensors) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def select_prefix(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _flatten(value: Any, path: str, tensors: Tensors) -> Any:
    """The outline of a value. Its arrays are added to ``tensors``."""
    if isinstance(value, np.ndarray):
        name = path.removesuffix(".")
        tensors[name] = np.asarray(value, order="C")
        return {"tensor": name}
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        parts = {}
        for part in fields(value):
            if part.metadata != NOT_SAVED:
                part_path = path if part.metadata == INLINE else f"{path}{part.name}."
                parts[part.name] = _flatten(getattr(value, part.name), part_path, tensors)
        return {"class": type(value).__name__, "fields": parts}
    if isinstance(value, dict):
        # A key may be a user's text, so the path has its position.
        items = enumerate(value.items())
        return {"items": [[key, _flatten(item, f"{path}{position}.", tensors)] for position, (key, item) in items]}
    if isinstance(value, tuple | list):
        return [_flatten(item, f"{path}{position}.", tensors) for position, item in enumerate(value)]
    return value


def _rebuild(annotation: Any, outline: Any, tensors: Tensors) -> Any:
    if not isinstance(outline, dict | list):
        return outline
    if isinstance(outline, list):
        return _rebuild_sequence(_alternatives(annotation)[0], outline, tensors)
    if "tensor" in outline:
        return tensors[outline["tensor"]]
    if "items" in outline:
        _, item_type = get_args(_alternatives(annotation)[0]) or (Any, Any)
        return {key: _rebuild(item_type, item, tensors) for key, item in outline["items"]}
    classes = [kind for kind in _alternatives(annotation) if isinstance(kind, type) and is_dataclass(kind)]
    kind = {kind.__name__: kind for kind in classes}[outline["class"]]
    types = _field_types(kind)
    return kind(**{name: _rebuild(types[name], part, tensors) for name, part in outline["fields"].items()})


def _rebuild_sequence(annotation: Any, outline: list[Any], tensors: Tensors) -> Any:
    """A tuple where the annotation says so, and otherwise a list."""
    item_types = get_args(annotation) or (Any,)
    is_tuple = get_origin(annotation) is tuple
    if not is_tuple or item_types[-1] is Ellipsis:
        item_types = item_types[:1] * len(outline)
    items = [_rebuild(item_type, item, tensors) for item_type, item in zip(item_types, outline, strict=True)]
    return tuple(items) if is_tuple else items


def _alternatives(annotation: Any) -> list[Any]:
    """The members of a union other than None, or else the annotation itself."""
    if get_origin(annotation) in (Union, UnionType):
        return [member for member in get_args(annotation) if member is not NoneType]
    return [annotation]


@cache
def _field_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
