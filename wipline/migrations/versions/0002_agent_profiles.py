"""Adds a profile's model, effort and count of pauses, and drops the fences that are now in `leases`."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("agent_profiles", sa.Column("model", sa.Text))
    op.add_column("agent_profiles", sa.Column("effort", sa.Text))
    op.add_column("agent_profiles", sa.Column("pauses_in_a_row", sa.BigInteger))
    for table, column in (("jobs", "fence"), ("listeners", "fence"), ("watches", "poll_number")):
        with op.batch_alter_table(table) as batch:
            batch.drop_column(column)
