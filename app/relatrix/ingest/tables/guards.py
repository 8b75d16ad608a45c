"""The apostrophe that an export puts before a text such as `=1+1`, when a table comes back in its own layout."""

from typing import BinaryIO

import pyarrow.compute as pc

from relatrix.ingest.escapes import GUARDED
from relatrix.ingest.tables.spool import Spool


def has_guards(spool: Spool) -> bool:
    """Whether any cell starts with an apostrophe and a formula's sign."""
    places = [place for place, survey in enumerate(spool.surveys) if not survey.plain]
    for rows in spool:
        for place in places:
            texts = rows.cells(place).texts
            quoted = texts.filter(pc.starts_with(texts, "'"))
            if pc.match_substring_regex(quoted, GUARDED).true_count:
                return True
    return False


def remove_guards(spool: Spool, file: BinaryIO) -> Spool:
    """The same rows without those apostrophes, spooled in `file`."""
    bare = Spool(file, len(spool.surveys))
    for rows in spool:
        columns = [rows.cells(place) for place in range(len(spool.surveys))]
        bare.add([one._replace(texts=pc.replace_substring_regex(one.texts, GUARDED, r"\1")) for one in columns])
    return bare
