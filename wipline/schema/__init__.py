"""Defines the GraphQL types. They read the domain's own objects, so nothing is copied into them."""

# Before any type uses one: Strawberry would otherwise publish it again, with no description.
from wipline.schema import enums as enums
