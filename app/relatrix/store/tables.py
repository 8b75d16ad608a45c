"""The tables as they are today. A change here needs a migration in ``relatrix_migrations``.

Times are seconds since 1970 on the database's clock, which every machine shares.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column declared INTEGER, which is 64 bits there.
_Serial = BigInteger().with_variant(Integer, "sqlite")


def _owner() -> Column[int]:
    return Column("graph_id", BigInteger, ForeignKey("graphs.id", ondelete="CASCADE"), primary_key=True)


# An id is never used twice, so whatever is cached under one cannot belong to a deleted namesake.
graphs = Table(
    "graphs",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, default=0),
    Column("name_count", Integer, nullable=False, default=0),
    Column("active_version", Integer),
    Column("last_version", Integer, nullable=False, default=0),
    Column("auto_extend", Boolean, nullable=False, default=False),
    Column("settle_seconds", Double, nullable=False, default=5.0),
    Column("auto_extended_revision", BigInteger, nullable=False, default=0),
    Column("written_at", Double),
    # Goes up with each merge, undo and override. While it is 0, nothing looks at the tables of merges.
    Column("merge_clock", BigInteger, nullable=False, server_default="0"),
    Column("switched_at", Double),  # when a caller last chose another version
    # A large graph's facts at one revision, as a file that processes map: its ``file``, ``sha256`` and ``revision``.
    Column("snapshot", JSON(none_as_null=True)),
    Column("unfolded", BigInteger, nullable=False, server_default="0"),  # about how many rows were written since
    Column("folding_at", Double),  # when a worker last said that it is making the next
    sqlite_autoincrement=True,
)

# Names and facts have no foreign keys, because PostgreSQL would check each row of a bulk insert with a trigger.
# Every write to them holds the lock on its graph's row. A graph numbers its names from 0, and a number never changes.
names = Table(
    "names",
    metadata,
    Column("graph_id", BigInteger, primary_key=True),
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("name", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False),
    UniqueConstraint("graph_id", "name", name="names_by_text"),
    sqlite_with_rowid=False,
)

# Deleted entities whose text is still in ``names``, for a model version's or a job's sake. See ``services.erasure``.
deleted_names = Table(
    "deleted_names",
    metadata,
    _owner(),
    Column("id", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False),  # the first that lacks the entity
)

facts = Table(
    "facts",
    metadata,
    Column("graph_id", BigInteger, primary_key=True),
    Column("subject", Integer, primary_key=True),
    Column("relation", Integer, primary_key=True),
    Column("object", Integer, primary_key=True),
    Column("holds", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

declarations = Table(
    "declarations",
    metadata,
    _owner(),
    Column("relation", Integer, primary_key=True),
    Column("subject_kind", Text),
    Column("object_kind", Text),
)

# In these two, ``revision`` is that of the row's last write, so a process reads only what it lacks.
attributes = Table(
    "attributes",
    metadata,
    _owner(),
    Column("field", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("kind", Text),  # null unless declared
    Column("revision", BigInteger, nullable=False),
)

# Labels, types and attribute values, in the form that ``relatrix.values.blocks`` describes.
entity_blocks = Table(
    "entity_blocks",
    metadata,
    _owner(),
    Column("block", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("cells", LargeBinary, nullable=False),
    Index("entity_blocks_by_revision", "graph_id", "revision"),
)

# Each table that a graph was imported from: how it is read, and its rows in order. See ``relatrix.store.sources``.
source_tables = Table(
    "source_tables",
    metadata,
    _owner(),
    Column("number", Integer, primary_key=True),
    Column("definition", JSON, nullable=False),
    Column("rows", LargeBinary, nullable=False),
)

# What each of those tables last supplied, in the blocks of ``entity_blocks``. Source 0 is an unknown table.
source_blocks = Table(
    "source_blocks",
    metadata,
    _owner(),
    Column("source", Integer, primary_key=True),
    Column("block", Integer, primary_key=True),
    Column("links", LargeBinary, nullable=False),
    Column("cells", LargeBinary, nullable=False),
)

# People's decisions on whether two names are one thing, under the names that they gave. Later ones have higher numbers.
matches = Table(
    "matches",
    metadata,
    _owner(),
    Column("left", Integer, primary_key=True),
    Column("right", Integer, primary_key=True),
    Column("same", Boolean, nullable=False),
    Column("number", BigInteger, nullable=False),
)

# A merge moves nothing: facts and cells stay under the names that they were written with. Its id is the merge clock's.
merges = Table(
    "merges",
    metadata,
    _owner(),
    Column("id", BigInteger, primary_key=True),
    Column("keep", Integer, nullable=False),
    Column("drop", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("batch", Text),  # shared by the merges of one request
    Column("taken", JSON(none_as_null=True)),  # the fields in which the value of `drop` beats that of `keep`
)

# When, on the merge clock, a statement or a cell was written over what another name of the same thing says.
# A cell is (entity, -1 - field, -1).
overrides = Table(
    "overrides",
    metadata,
    _owner(),
    Column("subject", Integer, primary_key=True),
    Column("relation", Integer, primary_key=True),
    Column("object", Integer, primary_key=True),
    Column("clock", BigInteger, nullable=False),
)

# The last few writes, and all since the snapshot, so that a process can catch up without reading the whole graph again.
changes = Table(
    "changes",
    metadata,
    _owner(),
    Column("revision", BigInteger, primary_key=True),
    Column("rows", LargeBinary, nullable=False),
)

models = Table(
    "models",
    metadata,
    _owner(),
    Column("version", Integer, primary_key=True),
    Column("file", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("parts", JSON(none_as_null=True)),  # the other files that it needs, each with its SHA-256
    Column("bytes", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("parent", Integer),
    Column("revision", BigInteger, nullable=False),
    Column("options", JSON, nullable=False),
    Column("report", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

# The last search for duplicates among some types. ``model_version`` is null unless it used that model.
searches = Table(
    "searches",
    metadata,
    _owner(),
    Column("number", BigInteger, primary_key=True),
    Column("scope", Text, nullable=False),  # the types, as JSON
    Column("revision", BigInteger, nullable=False),
    Column("model_version", Integer),
    Column("stale", Boolean, nullable=False),
    Column("questions", JSON, nullable=False),
    Column("pairs", LargeBinary, nullable=False),  # see ``relatrix.engine.duplicates.kept``
)

forecasts = Table(
    "forecasts",
    metadata,
    _owner(),
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("file", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("question", JSON, nullable=False),
    Column("report", JSON, nullable=False),
    Column("texts", JSON, nullable=False),  # the cells that it holds, so that deleting an entity can say so
    Column("created_at", Double, nullable=False),
)

# The attribute that says when a type's rows happened, where that was declared.
type_times = Table(
    "type_times",
    metadata,
    _owner(),
    Column("type", Text, primary_key=True),
    Column("attribute", Text, nullable=False),
)

comparators = Table(
    "comparators",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("file", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("length", Integer, nullable=False),
    Column("options", JSON, nullable=False),
    Column("report", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("graph", Text),
    Column("comparator", Text),
    Column("status", Text, nullable=False),
    Column("idempotency_key", Text, unique=True),
    Column("fingerprint", Text, nullable=False),
    Column("worker", Text),
    Column("claim", Text),
    Column("attempts", Integer, nullable=False, default=0),
    Column("progress", JSON, nullable=False),
    Column("result", JSON(none_as_null=True)),
    Column("error", JSON(none_as_null=True)),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("sender", Text),  # the id of the key that sent a job on a file
    Index("jobs_by_status", "status"),
    Index("jobs_by_graph", "graph", "number"),
    sqlite_autoincrement=True,
)

# Apart from its job, whose row is rewritten at every progress report. A request can be megabytes long.
job_requests = Table(
    "job_requests",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("request", Text, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("memory_bytes", BigInteger, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("network", Text, nullable=False, server_default=""),  # workers with the same can reach each other
)

# Who takes part in an attempt at a job on several workers. Rank 0 holds the job, and while it sits alone it waits.
seats = Table(
    "seats",
    metadata,
    Column("claim", Text, primary_key=True),
    Column("rank", Integer, primary_key=True, autoincrement=False),
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    Column("worker", Text, nullable=False),
)

# What ``torch.distributed`` needs in order to connect rank 0 with another.
meetings = Table(
    "meetings",
    metadata,
    Column("claim", Text, primary_key=True),
    Column("rank", Integer, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
    ForeignKeyConstraint(["claim", "rank"], ["seats.claim", "seats.rank"], ondelete="CASCADE"),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sha256", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("graphs", Text),  # names joined by spaces, or null for every graph
    Column("revoked", Boolean, nullable=False, default=False),
    Column("created_at", Double, nullable=False),
)
