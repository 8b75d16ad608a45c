"""Entities' labels, types and attributes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "attributes",
        sa.Column("graph_id", sa.BigInteger(), nullable=False),
        sa.Column("field", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["graph_id"], ["graphs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("graph_id", "field"),
    )
    op.create_table(
        "entity_blocks",
        sa.Column("graph_id", sa.BigInteger(), nullable=False),
        sa.Column("block", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("cells", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["graph_id"], ["graphs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("graph_id", "block"),
    )
    op.create_index("entity_blocks_by_revision", "entity_blocks", ["graph_id", "revision"])
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE entity_blocks ALTER cells SET STORAGE EXTERNAL")  # they come compressed
        # Names are only ever compared for equality, and a language's order makes their index slow to fill.
        op.alter_column("names", "name", type_=sa.Text(collation="C"), existing_nullable=False)
