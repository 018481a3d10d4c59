"""Adds agents' settings and confinement, and drops the fences that are now in `leases`."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_columns(
        "agent_profiles",
        sa.Column("model", sa.Text),
        sa.Column("effort", sa.Text),
        sa.Column("pauses_in_a_row", sa.BigInteger),
        sa.Column("sandbox", sa.Text, nullable=False, server_default="AUTO"),
        sa.Column("sandbox_read_paths", sa.JSON, nullable=False, server_default="[]"),
        sa.Column("sandbox_write_paths", sa.JSON, nullable=False, server_default="[]"),
        sa.Column("sandbox_hosts", sa.JSON, nullable=False, server_default="[]"),
        sa.Column("sandbox_internet", sa.Boolean, nullable=False, server_default=sa.true()),
    )
    _add_columns("workplaces", sa.Column("confinement", sa.Text), sa.Column("refused_hosts", sa.JSON))
    for table, column in (("jobs", "fence"), ("listeners", "fence"), ("watches", "poll_number")):
        with op.batch_alter_table(table) as batch:
            batch.drop_column(column)


def _add_columns(table: str, *columns: sa.Column[Any]) -> None:
    """Adds columns to a table. A column's default fills the rows that exist, and is then dropped."""
    for column in columns:
        op.add_column(table, column)
    if filled := [column.name for column in columns if column.server_default is not None]:
        with op.batch_alter_table(table) as batch:
            for name in filled:
                batch.alter_column(name, server_default=None)
