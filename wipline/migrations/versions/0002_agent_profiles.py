"""Adds agents' settings, confinement, rights, budgets, checks, reviews and search, and drops three fences."""

from collections import Counter
from typing import Any

import sqlalchemy as sa
from alembic import op

from wipline.migrations import task_texts

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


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
        sa.Column("board_access", sa.Text, nullable=False, server_default="OWN"),
        sa.Column("max_turns", sa.BigInteger, nullable=False, server_default="50"),
        sa.Column("max_tokens_per_task", sa.BigInteger),
        sa.Column("max_cost_per_task", sa.Double),
        sa.Column("max_tokens_per_day", sa.BigInteger),
        sa.Column("max_cost_per_day", sa.Double),
        sa.Column("daily_tally", sa.JSON),
    )
    _name_watches()
    _add_rights_and_budgets()
    _add_sign_outs()
    _add_stamps()
    _add_columns("workspaces", sa.Column("restore_stamp", sa.BigInteger))
    _add_owners_of_texts()
    _add_past_limits()
    _check_watches_of_deleted_steps()
    _add_diffs_and_reviews()
    _add_pool_counts()
    _add_retries_and_instructions()
    _index_completed_tasks()
    _add_columns("sessions", sa.Column("cut_off_question", sa.Text))
    _add_checks_and_merges()
    _add_task_histories()
    _add_stalls_and_undo()
    _add_columns(
        "workplaces",
        sa.Column("confinement", sa.Text),
        sa.Column("was_confined", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("refused_hosts", sa.JSON),
        sa.Column("subfolder", sa.Text),
        sa.Column("ref_commit", sa.Text),
        sa.Column("notes", sa.JSON),
    )
    _add_columns(
        "repositories",
        sa.Column("local_base", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("copy_files", sa.JSON, nullable=False, server_default="[]"),
        sa.Column("branch_template", sa.Text),
    )
    _add_columns("watches", sa.Column("notes", sa.JSON, nullable=False, server_default="[]"))
    for table, column in (("jobs", "fence"), ("listeners", "fence"), ("watches", "poll_number")):
        with op.batch_alter_table(table) as batch:
            batch.drop_column(column)
    _add_text_index()


def _add_text_index() -> None:
    """Makes it empty. A server fills it in the background."""
    where = sa.text("archived_at IS NOT NULL")
    op.create_index("tasks_archived", "tasks", ["id"], sqlite_where=where, postgresql_where=where)
    if op.get_bind().dialect.name == "sqlite":
        op.execute("CREATE TABLE search_entries (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)")
        op.execute(
            "CREATE VIRTUAL TABLE search_terms USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)"
        )
        return
    vector = "array_to_tsvector(string_to_array(terms, ' '))"
    op.execute('CREATE TABLE search_entries (id text COLLATE "C" PRIMARY KEY, terms text NOT NULL)')
    # Every search reads the whole of the pending list, so it is kept short.
    op.execute(
        f"CREATE INDEX search_terms ON search_entries USING gin ({vector}) WITH (gin_pending_list_limit = 64)"
    )
    # Only a bitmap scan can read GIN, and a server's sessions have those turned off.
    op.execute(
        f"""CREATE OR REPLACE FUNCTION search_entries_matching(query text, most integer) RETURNS SETOF text
        LANGUAGE sql STABLE SET enable_bitmapscan = on SET enable_seqscan = off
        AS $$ SELECT id FROM search_entries WHERE {vector} @@ CAST(query AS tsquery) LIMIT most $$"""
    )


def _name_watches() -> None:
    """Names each watch after its kind and what it watches, as the server names a new one."""
    _add_columns("watches", sa.Column("name", sa.Text, nullable=False, server_default=""))
    texts = [sa.column(name, sa.Text) for name in ("id", "workspace_id", "kind", "name")]
    watches = sa.table("watches", *texts, sa.column("settings", sa.JSON))
    telling = ("title", "repositories", "owners", "teams", "projects", "groups", "organization")
    connection, uses = op.get_bind(), Counter[tuple[str, str]]()
    for watch in connection.execute(watches.select().order_by(watches.c.id)).all():
        subject = next(filter(None, map(watch.settings.get, telling)), "")
        subject = ", ".join(map(str, subject)) if isinstance(subject, list) else str(subject)
        name = " ".join(f"{watch.kind}: {subject}".split())[:80] if subject else watch.kind
        uses[watch.workspace_id, name] += 1
        number = uses[watch.workspace_id, name]
        name = name if number == 1 else f"{name} ({number})"
        connection.execute(watches.update().where(watches.c.id == watch.id).values(name=name))


def _add_stamps() -> None:
    """Keeps order apart from the time of day. Until now a workspace's times served as both."""
    op.alter_column("workspace_heads", "clock", new_column_name="last_stamp")
    _add_columns(
        "workspace_heads", sa.Column("latest_time", sa.BigInteger, nullable=False, server_default="0")
    )
    op.execute("UPDATE workspace_heads SET latest_time = last_stamp")
    _add_columns("tasks", sa.Column("queue_stamp", sa.BigInteger))
    op.execute("UPDATE tasks SET queue_stamp = queued_at WHERE queued_at IS NOT NULL")

    connection = op.get_bind()
    _add_columns("workflows", sa.Column("created_at", sa.BigInteger, nullable=False, server_default="0"))
    for workflow_id in connection.scalars(sa.text("SELECT id FROM workflows")).all():
        connection.execute(
            sa.text("UPDATE workflows SET created_at = :stamp WHERE id = :id"),
            {"id": workflow_id, "stamp": int(workflow_id.rpartition("-")[2], 16)},
        )

    _add_columns("sessions", sa.Column("context_turn_id", KEY))
    were_reset = sa.text("SELECT id, workspace_id, context_since FROM sessions WHERE context_since > 0")
    for session_id, workspace_id, since in connection.execute(were_reset).all():
        connection.execute(
            sa.text(
                """UPDATE sessions SET context_turn_id = coalesce((
                    SELECT id FROM turns WHERE id = (SELECT max(id) FROM turns WHERE id < :after)
                    AND session_id = :id
                ), :after) WHERE id = :id"""
            ),
            {"id": session_id, "after": f"{workspace_id}-{since:014x}"},
        )
    with op.batch_alter_table("sessions") as batch:
        batch.drop_column("context_since")


def _add_owners_of_texts() -> None:
    _add_columns("events", sa.Column("task_id", KEY))
    _add_columns("long_texts", sa.Column("task_id", KEY, nullable=False, server_default=""))
    task_texts.assign(op.get_bind())
    where = sa.text("task_id IS NOT NULL")
    op.create_index("events_by_task", "events", ["task_id"], sqlite_where=where, postgresql_where=where)
    op.create_index("long_texts_by_task", "long_texts", ["task_id"])


def _add_rights_and_budgets() -> None:
    _add_columns(
        "tasks",
        sa.Column("maker_id", KEY),
        sa.Column("approval_reason", sa.Text),
        sa.Column("ceilings", sa.JSON),
        sa.Column("spent_budget", sa.JSON),
        sa.Column("held_by_agent", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("tally", sa.JSON),
        sa.Column("shared_budget_id", KEY),
    )
    for name, column, present in (
        ("tasks_sharing_budgets", "shared_budget_id", "shared_budget_id"),
        ("tasks_out_of_budget", "workspace_id", "spent_budget"),
    ):
        where = sa.text(f"{present} IS NOT NULL")
        op.create_index(name, "tasks", [column], sqlite_where=where, postgresql_where=where)
    _add_columns("turns", sa.Column("board_changes", sa.JSON))
    for table in ("dependencies", "launches"):
        _add_columns(table, sa.Column("by_agent", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "shared_budgets",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("tally", sa.JSON, nullable=False),
    )


def _add_pool_counts() -> None:
    for column, pool in (("own_pool_count", "q"), ("parked_pool_count", "p"), ("free_pool_count", "f")):
        _add_columns("steps", sa.Column(column, sa.BigInteger, nullable=False, server_default="0"))
        in_pool = f"SELECT count(*) FROM tasks WHERE tasks.pool_key = '{pool}' || steps.id"
        op.execute(f"UPDATE steps SET {column} = ({in_pool})")


def _check_watches_of_deleted_steps() -> None:
    """Makes them due, so that each shows its fault at once."""
    op.execute("UPDATE watches SET next_poll_at = 0 WHERE step_id NOT IN (SELECT id FROM steps)")


def _add_past_limits() -> None:
    op.create_table(
        "past_limits",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("step_id", KEY, nullable=False),
        sa.Column("wip_limit", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger, nullable=False),
    )


def _add_sign_outs() -> None:
    op.create_table(
        "sign_outs",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("ended_at", sa.BigInteger, nullable=False),
    )


def _index_completed_tasks() -> None:
    where = sa.text("completed_at IS NOT NULL AND archived_at IS NULL")
    op.create_index(
        "tasks_completed", "tasks", ["step_id", "completed_at"], sqlite_where=where, postgresql_where=where
    )


def _add_checks_and_merges() -> None:
    _add_columns(
        "repositories",
        sa.Column("check_command", sa.Text),
        sa.Column("check_timeout_seconds", sa.BigInteger, nullable=False, server_default="1800"),
    )
    _add_columns(
        "tasks",
        sa.Column("version", sa.Text),
        sa.Column("worked_in_step_id", KEY),
        sa.Column("check", sa.JSON),
        sa.Column("conflicts", sa.JSON),
        sa.Column("merged_commit", sa.Text),
        sa.Column("action_wait", sa.Text),
        sa.Column("sent_back_by", sa.JSON),
    )
    op.create_table(
        "check_outputs",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )


def _add_retries_and_instructions() -> None:
    _add_columns("launches", sa.Column("instructions", sa.Text))
    _add_columns("tasks", sa.Column("stopped_turn_id", KEY), sa.Column("cancelled_launch_id", KEY))
    op.execute(
        """UPDATE tasks SET stopped_turn_id = (
            SELECT id FROM turns
            WHERE id = (SELECT max(id) FROM turns WHERE task_id = tasks.id)
            AND stay = tasks.admitted_at AND state = tasks.work
        ) WHERE work IN ('FAILED', 'CANCELLED')"""
    )


def _add_task_histories() -> None:
    _add_columns("tasks", sa.Column("created_by", sa.JSON))
    op.create_table(
        "acts",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("task_id", KEY, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("actor", sa.JSON, nullable=False),
        sa.Column("occurred_at", sa.BigInteger, nullable=False),
        sa.Column("detail", sa.Text),
    )
    op.create_index("acts_by_task", "acts", ["task_id", "id"])


def _add_stalls_and_undo() -> None:
    _add_columns(
        "tasks",
        sa.Column("stalled", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("before_archive", sa.JSON),
        sa.Column("stopped_actions", sa.JSON),
    )


def _add_diffs_and_reviews() -> None:
    def required(column_type: Any, *names: str) -> list[sa.Column[Any]]:
        return [sa.Column(name, column_type, nullable=False) for name in names]

    def create(table: str, *columns: sa.Column[Any]) -> None:
        op.create_table(
            table, sa.Column("id", KEY, primary_key=True), *required(KEY, "workspace_id"), *columns
        )

    create(
        "diffs",
        *required(KEY, "task_id"),
        *required(sa.Text, "version", "digest"),
        *required(sa.BigInteger, "file_count", "added", "removed"),
    )
    create(
        "diff_files",
        *required(KEY, "task_id", "path_key", "since_id"),
        *required(sa.Text, "digest"),
        *required(sa.JSON, "file"),
        sa.Column("until_id", KEY),
    )
    create("patches", *required(sa.Text, "text"))
    create(
        "comments",
        *required(KEY, "task_id", "reviewer_key"),
        *required(sa.Text, "path", "text", "side"),
        sa.Column("line", sa.BigInteger),
        sa.Column("quote", sa.Text),
    )
    create("last_reviews", *required(KEY, "task_id", "reviewer_key", "diff_id"))
    op.create_index("diff_files_by_path", "diff_files", ["task_id", "path_key"])
    for table in ("diffs", "comments", "last_reviews"):
        op.create_index(f"{table}_by_task", table, ["task_id"])


def _add_columns(table: str, *columns: sa.Column[Any]) -> None:
    """Adds columns to a table. A column's default fills the rows that exist, and is then dropped."""
    for column in columns:
        op.add_column(table, column)
    if filled := [column.name for column in columns if column.server_default is not None]:
        with op.batch_alter_table(table) as batch:
            for name in filled:
                batch.alter_column(name, server_default=None)
