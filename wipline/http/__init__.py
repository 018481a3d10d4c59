"""What the GraphQL server, the board and MCP share about HTTP: who is calling, and how much they may send."""
