"""Edits that repeat across a column, learned from corrected cells, as in Baran (Mahdavi and Abedjan 2020).

Each correction suggests a few rules, from replacing that very text to reordering any text of its format. A rule is
trusted by how it fares on all the column's examples, and by whether it turns unusual cells into usual ones.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, quote
from relatrix_models.tables.cleaning.number_style import split_number
from relatrix_models.tables.constraints.constraint import show_number
from relatrix_models.tables.constraints.grouping import BLANK

_MOST_RULES = 30  # for a column, those that most examples suggest
_MOST_EXAMPLES = 500  # of a column
_NUMBER = r"\d+(?:\.\d+)?"
_TOKEN = re.compile(r"\d+|[^\W\d_]+")


@dataclass(frozen=True)
class _Rule:
    """Replaces what the regular expression finds. With a ``case``, it converts the result to that."""

    pattern: str
    replacement: str
    prior: float  # that the rule holds where nothing but one example speaks for it
    case: str = ""  # the name of a method of ``str``, or `number` for the plain form of a number

    def apply(self, text: str) -> str | None:
        """The text itself where the rule does not apply."""
        result, count = re.subn(self.pattern, self.replacement, text)
        if count and self.case == "number":
            result = show_number(float(result))
        elif count and self.case:
            result = getattr(result, self.case)()
        return result or None


def find_rewrites(draft: Draft) -> Iterator[Finding]:
    examples: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
    for (row, name), right in draft.options.examples.items():
        if (typed := draft[name].text_at(row)) is not None:
            examples[name].append((typed, right))
    for name, pairs in examples.items():
        cells = draft[name]
        pairs = pairs[:_MOST_EXAMPLES]
        suggested = Counter(rule for typed, right in pairs if typed != right for rule in _suggest(typed, right, cells))
        for rule, _ in suggested.most_common(_MOST_RULES):
            yield from _apply(rule, pairs, cells)


def _suggest(typed: str, right: str | None, cells: Cells) -> Iterator[_Rule]:
    """Rules that each turn the typed text into the right one."""
    whole = f"^{re.escape(typed)}$"
    code = cells.code_of(typed)
    if right is None:
        yield _Rule(whole, "", 0.9 if cells.means_no_value[code] or cells.is_stray[code] else 0.5)
        return
    right_count = 0 if cells.code_of(right) == BLANK else cells.counts[cells.code_of(right)]
    if not re.search(r"\d", typed) and not cells.means_no_value[code]:
        # A text that is about as common as the right one is a value in its own right, which was wrong in this row.
        is_rival = right_count > 0 and 3 * cells.counts[code] > right_count
        yield _Rule(whole, _literal(right), 0.3 if is_rival else 0.85)
    for case in ("lower", "upper", "title"):
        if getattr(typed, case)() == right:
            yield _Rule("^", "", 0.6, case)
    if (parts := split_number(typed)) and (parts.prefix or parts.suffix) and re.fullmatch(f"-?{_NUMBER}", right):
        rule = _Rule(rf"^(?:[^\d<>-]+(?=-?\d)|(?=-?{_NUMBER}[^\d.]))(-?{_NUMBER})\D*$", r"\1", 0.7, "number")
        yield from [rule] if rule.apply(typed) == right else []
    yield from _suggest_replacement(typed, right)
    yield from _suggest_template(typed, right)


def _literal(text: str) -> str:
    return text.replace("\\", r"\\")


def _suggest_replacement(typed: str, right: str) -> Iterator[_Rule]:
    """The one run of whole words and marks that differs, wherever it stands, as `St` for `Street`."""
    old, new = (re.findall(r"\d+|[^\W\d_]+|.", text) for text in (typed, right))
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    removed, added = "".join(old[start : len(old) - end]), "".join(new[start : len(new) - end])
    if removed and start + end > 0 and not re.search(r"\d", removed + added):
        before = "^" if start == 0 else r"(?<![^\W\d_])" if removed[0].isalpha() else ""
        after = "$" if end == 0 else r"(?![^\W\d_])" if removed[-1].isalpha() else ""
        yield _Rule(
            before + re.escape(removed) + after,
            _literal(added),
            0.8 if len(removed) > 1 or before or after else 0.4,
        )


def _suggest_template(typed: str, right: str) -> Iterator[_Rule]:
    """The same numbers and words in another order or between other marks, as `Ann Lee` for `Lee, Ann`."""
    kept = set(_TOKEN.findall(right))
    tokens = _TOKEN.findall(typed)
    if not kept & set(tokens) or any(token.isdigit() for token in kept - set(tokens)):
        return
    marks = _TOKEN.split(typed)
    pattern = re.escape(marks[0])
    for token, mark in zip(tokens, marks[1:], strict=True):
        slot = r"\d+" if token.isdigit() else r"[^\W\d_]+" if token in kept else re.escape(token)
        pattern += f"({slot}){re.escape(mark)}"
    if any(tokens.count(token) > 1 for token in kept):
        return
    replacement = _TOKEN.sub(
        lambda match: rf"\g<{tokens.index(match[0]) + 1}>" if match[0] in tokens else match[0], _literal(right)
    )
    yield _Rule(f"^{pattern}$", replacement, 0.8)


def _apply(rule: _Rule, examples: list[tuple[str, str | None]], cells: Cells) -> Iterator[Finding]:
    outcomes = [(typed, right, rule.apply(typed)) for typed, right in examples]
    hits = [(typed, right) for typed, right, result in outcomes if result == right != typed]
    misses = sum(result not in (typed, right) for typed, right, result in outcomes)
    results = {code: result for code, text in enumerate(cells.texts) if (result := rule.apply(text)) != text}
    if not hits:
        return
    # A rule that would change much of the column needs more than one example.
    share = cells.counts[list(results)].sum() / len(cells.codes)
    prior = rule.prior * (1 - share / 2)
    odds = prior / (1 - prior) * 4.0 ** min(len(hits) - 1, 5) * 0.1**misses
    probability = min(odds / (1 + odds), (len(hits) + 1) / (len(hits) + 1 + misses))
    reason = f"The examples change {quote(hits[0][0])} to {quote(hits[0][1])}"
    for code, result in results.items() if probability >= LOWEST_SUSPICION else ():
        for row in cells.rows_with(code):
            yield Finding(row, cells.name, "", probability, reason, Repair(result, probability))
