"""The tables that a graph was imported from, with what each supplied; and who sent a job."""

import struct

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_UNKNOWN_ORIGIN = 0
_BLOCK_SIZE = 1024


def upgrade() -> None:
    op.create_table(
        "source_tables",
        sa.Column("graph_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.Column("rows", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["graph_id"], ["graphs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("graph_id", "number"),
    )
    op.create_table(
        "source_blocks",
        sa.Column("graph_id", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Integer(), nullable=False),
        sa.Column("block", sa.Integer(), nullable=False),
        sa.Column("links", sa.LargeBinary(), nullable=False),
        sa.Column("cells", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["graph_id"], ["graphs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("graph_id", "source", "block"),
    )
    op.add_column("jobs", sa.Column("sender", sa.Text(), nullable=True))
    _mark_origins_unknown()


def _mark_origins_unknown() -> None:
    """Record the entities stored so far, with the facts that start at them, as supplied by an unknown table."""
    connection = op.get_bind()
    facts_in_block = sa.text(
        "SELECT subject, 2 * relation, object FROM facts "
        "WHERE graph_id = :graph AND subject >= :first AND subject < :end AND holds"
    )
    copy_block = sa.text(
        "INSERT INTO source_blocks (graph_id, source, block, links, cells) "
        f"SELECT graph_id, {_UNKNOWN_ORIGIN}, block, :links, cells FROM entity_blocks "
        "WHERE graph_id = :graph AND block = :block"
    )
    for graph, block in connection.execute(sa.text("SELECT graph_id, block FROM entity_blocks")).all():
        first = block * _BLOCK_SIZE
        facts = connection.execute(facts_in_block, {"graph": graph, "first": first, "end": first + _BLOCK_SIZE})
        links = b"".join(struct.pack("<3i", *fact) for fact in facts)
        connection.execute(copy_block, {"graph": graph, "block": block, "links": links})
