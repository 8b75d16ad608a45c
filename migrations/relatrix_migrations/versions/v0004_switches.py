"""When a caller last chose a graph's active version."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("graphs", sa.Column("switched_at", sa.Double(), nullable=True))
