"""The JSON-RPC connection beneath the Agent Client Protocol's library.

The package exports only typed connections, whose models follow one draft of the schema: they drop what agents
still send from earlier drafts, and refuse what later ones add. So Wipline decodes messages itself.
"""

from acp.connection import Connection as Connection
