"""The web server: its routes, the GraphQL transports and their limits, health checks, metrics and the log."""
