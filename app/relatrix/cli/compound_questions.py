"""From the options of `relatrix ask` to a question as the service takes it. See docs/questions.md."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import typer

from relatrix.schemas.conditions import parse_conditions

Part = dict[str, Any]

_ENDS = ("subject", "object")


def build_question(
    fact: Part, all_of: Sequence[str], any_of: Sequence[str], negated: Sequence[str], conditions: Sequence[str]
) -> Part:
    """What meets all of them. ``fact`` has the fields that -s, -r, -p and -o gave. The rest are options' texts."""
    items = [fact] if fact else []
    items += [_read_part(text, "--all-of") for text in all_of]
    if any_of:
        items.append({"any_of": [_read_part(text, "--any-of") for text in any_of]})
    items += [{"not": _read_part(text, "--not")} for text in negated]
    items += [condition for text in conditions for condition in _read_conditions(text)]

    if not items or (fact and (len(fact) != 2 or fact.keys() == {"relation", "path"})):
        raise typer.BadParameter(
            "Give exactly two of --subject, --relation (or --path) and --object, "
            "or a question made of --all-of, --any-of, --not and --condition."
        )
    return fact if items == [fact] else {"all_of": items}


def list_ends(part: Any) -> Iterator[str]:
    """Every subject and object that is a name, at any depth."""
    if isinstance(part, list):
        for item in part:
            yield from list_ends(item)
    elif isinstance(part, dict):
        for field, value in part.items():
            yield from [value] if field in _ENDS and isinstance(value, str) else list_ends(value)


def rename_ends(part: Any, rename: Callable[[str], str]) -> Any:
    """A copy, in which what ``list_ends`` gives has gone through ``rename``."""
    if isinstance(part, list):
        return [rename_ends(item, rename) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        field: rename(value) if field in _ENDS and isinstance(value, str) else rename_ends(value, rename)
        for field, value in part.items()
    }


def _read_part(text: str, option: str) -> Part:
    """From a JSON object, or from a fact like `?,borders,Spain`. A name with a comma goes in quotes, as in CSV."""
    if text.lstrip().startswith("{") and text.rstrip().endswith("}") and '"' in text:
        try:
            return dict(json.loads(text))
        except ValueError as error:
            raise typer.BadParameter(f"{option} got a part that is not valid JSON: {error}.") from None

    try:
        names = [name.strip() for name in next(csv.reader([text], skipinitialspace=True, strict=True))]
    except csv.Error:
        names = []
    if len(names) < 3 or names.count("?") != 1 or not all(names):
        raise typer.BadParameter(
            f"{option} takes a fact with one ?, such as '?,borders,Spain', or a part as JSON, but got {text!r}."
        )
    subject, *steps, target = (None if name == "?" else name for name in names)
    is_path = len(steps) > 1 or (steps[0] or "").startswith("^")
    return {"subject": subject, "object": target} | ({"path": steps} if is_path else {"relation": steps[0]})


def _read_conditions(text: str) -> list[Part]:
    try:
        return list(parse_conditions(text))
    except ValueError as error:
        raise typer.BadParameter(f"--condition got {text!r}: {error}.") from None
