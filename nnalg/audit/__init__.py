"""The numbered claims of the two papers, each with a verdict that is computed on request.

items(wanted, path)         the claims, in the papers' order
item.examine(timeout)       a `Finding`
"""

from nnalg.audit.findings import Finding
from nnalg.audit.listing import CLAIMS, Item, items

__all__ = ["CLAIMS", "Finding", "Item", "items"]
