"""Columns that name something or reach someone. A guess at one is another person's, however likely it looks."""

import re

import numpy as np

from relatrix_models.data.table import Column, Table
from relatrix_models.tables.constraints.grouping import sample_rows

_LAST_WORD_OF_HEADING = re.compile(
    r"(.* )?(id|uuid|guid|e ?mail|phone|telephone|tel|fax|zip|zipcode|postcode|(zip|postal|post) code|address|url|"
    r"website|ssn|iban|isbn|ean|sku|surname|(first|last|full|given|family|user|contact) ?name|"
    r"(phone|mobile|fax|account|card|serial|passport|invoice|order|tracking|customer) (number|no))( [0-9])?"
)
_CONTACT_DETAIL = re.compile(r"\S+@\S+\.\S+|(https?://|www\.)\S+|\+?[(0-9][0-9 ().-]{8,}[0-9]")
_SAMPLED_CELLS = 200
_NEARLY_ALL = 0.9
_SHORTEST_CODE = 8  # digits; shorter numbers that all differ are as likely to be amounts


def spell_out(heading: str) -> str:
    """Its words in lower case, so that `ShipPostalCode` gives `ship postal code`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", heading)).lower()


def is_identifier(table: Table, column: Column) -> bool:
    """By the column's role, by its heading, or by values that look like contact details or serial numbers."""
    if column.name in (table.key, table.label) or any(key.name == column.name for key in table.foreign_keys):
        return True
    if _LAST_WORD_OF_HEADING.fullmatch(spell_out(column.name)):
        return True
    stored = np.flatnonzero(~column.is_blank)
    if column.kind == "date" or not len(stored):
        return False
    texts = column.texts.take(stored[sample_rows(len(stored), _SAMPLED_CELLS)]).to_pylist()
    if column.kind == "number":
        lengths = {len(text) for text in texts}
        is_code = all(text.isdigit() for text in texts) and len(lengths) == 1 and min(lengths) >= _SHORTEST_CODE
        return is_code and len(set(texts)) >= _NEARLY_ALL * len(texts)
    return sum(bool(_CONTACT_DETAIL.fullmatch(text)) for text in texts) >= _NEARLY_ALL * len(texts)
