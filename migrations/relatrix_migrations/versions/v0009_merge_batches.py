"""The request that made each merge, and the fields in which its dropped side wins. Earlier merges have neither."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("merges", sa.Column("batch", sa.Text()))
    op.add_column("merges", sa.Column("taken", sa.JSON(none_as_null=True)))
