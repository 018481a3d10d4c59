"""The parts of HTTP that GraphQL, the board and MCP share: who is calling, and how much they may send."""
