import io
from types import SimpleNamespace

import pytest

from relatrix.ingest.reader import read_facts
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions


@pytest.fixture
def read():
    """What an import would store, by entity, with its reply."""

    def read(content, filename="things.csv", stored_kinds=None, **options):
        file = io.BytesIO(content.encode() if isinstance(content, str) else content)
        with read_facts(file, ImportOptions(filename=filename, **options), 2**30, stored_kinds or {}) as parsed:
            result = SimpleNamespace(reading=parsed.reading, values={}, labels={}, types={}, kinds={})
            for chunk in parsed.entities:
                columns = {name: column.to_pylist() for name, column in chunk.attributes.items()}
                for row, name in enumerate(chunk.names):
                    result.values[name] = {key: cells[row] for key, cells in columns.items() if cells[row] is not None}
                result.labels |= dict(zip(chunk.names, chunk.labels.to_pylist(), strict=True))
                result.types |= dict(zip(chunk.names, chunk.types.to_pylist(), strict=True))
                result.kinds |= chunk.kinds
            rows = (row for chunk in parsed.chunks() for row in chunk.tolist())
            result.facts = {tuple(parsed.names[name] for name in row[:3]) for row in rows}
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
