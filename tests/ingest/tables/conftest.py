import io
from types import SimpleNamespace

import pytest

from relatrix.ingest.reader import read_facts
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions
from relatrix.values.arrays import decode_or_none
from tests.support.parsed import table_facts


@pytest.fixture
def read():
    """What a first import would store, by entity, with its reply."""

    def read(content, filename="things.csv", stored_kinds=None, **options):
        file = io.BytesIO(content.encode() if isinstance(content, str) else content)
        with read_facts(file, ImportOptions(filename=filename, **options), 2**30, stored_kinds or {}) as parsed:
            result = SimpleNamespace(reading=parsed.reading, values={}, labels={}, types={}, kinds={})
            for table in parsed.found.tables:
                for names, batch in zip(table.all_names(), table.batches(), strict=True):
                    columns = {name: decode_or_none(column) for name, column in batch.attributes.items()}
                    for row, name in enumerate(names):
                        result.values[name] = {key: one[row] for key, one in columns.items() if one[row] is not None}
                    result.labels |= dict(zip(names, decode_or_none(batch.labels), strict=True))
                    result.types |= dict(zip(names, decode_or_none(batch.types), strict=True))
                result.kinds |= {column.name: column.spelling.kind for column in table.attributes()}
            rows = (row for chunk in parsed.chunks() for row in chunk.tolist())
            result.facts = {tuple(parsed.names[name] for name in row[:3]) for row in rows} | set(table_facts(parsed))
            result.warnings = {warning.code: warning.detail for warning in parsed.reading.warnings}
            return result

    return read


@pytest.fixture
def refused(read):
    def refused(content, filename="things.csv", **options):
        with pytest.raises(Refusal) as caught:
            read(content, filename, **options)
        return caught.value.problem

    return refused
