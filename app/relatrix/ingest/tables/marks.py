"""A value that was filled in, and the note that says so in a workbook."""

from typing import NamedTuple

from relatrix.schemas.entities import Value

_HIGHEST_SHOWN_PROBABILITY = 0.99  # only what the user wrote is certain


class Prediction(NamedTuple):
    """A filled cell's value, with a category's probability or a number's 80% interval."""

    value: Value
    probability: float | None
    interval: tuple[Value, Value] | None


def write_note(
    probability: float | None,
    interval: tuple[Value, Value] | None,
    old_text: str | None = None,
    reason: str | None = None,
) -> str:
    """What a workbook shows beside a cell that Relatrix wrote."""
    sentences = ["Filled in by Relatrix" if old_text is None else f"Changed by Relatrix from: {old_text}"]
    if probability is not None:
        sentences.append(f"Probability {min(probability, _HIGHEST_SHOWN_PROBABILITY):.2f}")
    if interval is not None:
        sentences.append("80% interval: {} to {}".format(*map(_brief, interval)))
    if reason is not None:
        sentences.append(f"Reason: {reason}")
    return " ".join(f"{sentence.removesuffix('.')}." for sentence in sentences)


def _brief(end: Value) -> Value:
    """A number to about four digits."""
    if not isinstance(end, float):
        return end
    return round(end) if abs(end) >= 1_000 else f"{end:.4g}"
