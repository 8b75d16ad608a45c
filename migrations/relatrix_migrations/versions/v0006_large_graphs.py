"""Snapshot files, model versions in several files, and several workers on one job."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("graphs", sa.Column("snapshot", sa.JSON(), nullable=True))
    op.add_column("graphs", sa.Column("unfolded", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("graphs", sa.Column("folding_at", sa.Double(), nullable=True))
    # A guess at the number of facts, so that large graphs get their snapshots without waiting for writes.
    op.execute("UPDATE graphs SET unfolded = 20 * CAST(name_count AS BIGINT)")
    op.add_column("models", sa.Column("parts", sa.JSON(), nullable=True))
    op.add_column("workers", sa.Column("network", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "seats",
        sa.Column("claim", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("claim", "rank"),
    )
    op.create_table(
        "meetings",
        sa.Column("claim", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["claim", "rank"], ["seats.claim", "seats.rank"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("claim", "rank", "key"),
    )
