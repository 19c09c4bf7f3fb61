"""The numbered claims of the first paper, each with a verdict that is computed on request.

items(wanted, path)         the claims, in the paper's order
item.examine(timeout)       a `Finding`
"""

from nnalg.audit.findings import Finding
from nnalg.audit.listing import CLAIMS, Item, items

__all__ = ["CLAIMS", "Finding", "Item", "items"]
