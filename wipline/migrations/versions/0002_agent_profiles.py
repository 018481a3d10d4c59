"""A profile's model, its effort, and how often it has been paused."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("agent_profiles", sa.Column("model", sa.Text))
    op.add_column("agent_profiles", sa.Column("effort", sa.Text))
    op.add_column("agent_profiles", sa.Column("pauses_in_a_row", sa.BigInteger))
