"""Bounds the number of nodes that ruamel.yaml builds.

It has a limit on depth, but none on size, and two characters make a node that takes a kilobyte. Counting the
events of its public `parse` first would read every file twice.
"""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError


class TooManyNodes(Exception):
    """The document has more keys and values than the caller allows."""


def compose(document: str, deepest: int, most_nodes: int) -> Any:
    """Returns the root node, or None for an empty document. Too deep a one raises RecursionError."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth, yaml.Composer = deepest, _CountingComposer
    yaml.composer.nodes_left = most_nodes
    # YAML allows an anchor to be used again, and the warning would copy lines of the file to the log.
    yaml.composer.warn_double_anchors = False
    try:
        return yaml.compose(document)
    except MaxDepthExceededError:
        raise RecursionError from None


class _CountingComposer(Composer):
    nodes_left: int

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.nodes_left -= 1
        if self.nodes_left < 0:
            raise TooManyNodes
        return super().compose_node(parent, index)
