import io
from dataclasses import dataclass

import pytest

from relatrix.ingest.reader import read_facts
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions, Reading


@dataclass
class Result:
    rows: list
    names: list
    declarations: list
    reading: Reading
    chunks: list

    @property
    def facts(self):
        return [row[:3] for row in self.rows if row[3]]

    @property
    def false(self):
        return [row[:3] for row in self.rows if not row[3]]

    @property
    def entities(self):
        """A graph file's nodes, each with its label, type and attributes."""
        return {
            name: (
                (chunk.labels or {}).get(row),
                (chunk.types or {}).get(row),
                {key: cells[row] for key, cells in chunk.attributes.items() if row in cells},
            )
            for chunk in self.chunks
            for row, name in enumerate(chunk.names)
        }

    @property
    def warnings(self):
        return {warning.code: warning.detail for warning in self.reading.warnings}


def _read(content, filename="facts.csv", max_bytes=10**8, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    with read_facts(file, ImportOptions(filename=filename, **options), max_bytes) as parsed:
        names = parsed.names
        rows = [(names[s], names[r], names[o], bool(h)) for chunk in parsed.chunks() for s, r, o, h in chunk.tolist()]
        assert sorted(names) == sorted({name for row in rows for name in row[:3]})
        assert Reading.model_validate_json(parsed.reading.model_dump_json()) == parsed.reading
        return Result(rows, names, parsed.declarations, parsed.reading, list(parsed.entities))


@pytest.fixture(scope="session")
def read():
    return _read


@pytest.fixture(scope="session")
def refused():
    def problem(*arguments, **options):
        with pytest.raises(Refusal) as raised:
            _read(*arguments, **options)
        return raised.value.problem

    return problem
