"""Prints the GraphQL schema, as docs/schema.graphql has it."""

from wipline.resolvers import schema

print(schema)
