"""The nodes of a `bourn.DBN`. See docs/networks.md."""

from bourn.networks.nodes import Linear, Node, Table

__all__ = ["Linear", "Node", "Table"]
