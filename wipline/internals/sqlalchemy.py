"""Runs synchronous code on an asyncio engine with SQLAlchemy's undocumented `greenlet_spawn`.

The public `AsyncConnection.run_sync` is built on it, but switches greenlet again to connect and to close.
That made small concurrent reads take 30% more CPU time.
"""

from sqlalchemy.util import greenlet_spawn as greenlet_spawn
