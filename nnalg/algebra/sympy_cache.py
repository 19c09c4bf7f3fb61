"""Freeing the networks that only sympy's cache still holds.

sympy remembers the last thousand calls of each of its functions, and so the networks in their
arguments. It cannot forget a single entry. So the whole cache is cleared, at each full garbage
collection and whenever the networks that may be in it have grown large.

It is also cleared when an equal network comes with another certificate. Otherwise sympy would hand
back the formula that it remembers, and `prove` would find the wrong network's certificate in it.
"""

import gc
from typing import Any
from weakref import WeakValueDictionary

from sympy.core.cache import clear_cache

from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import fold

_MOST_BYTES = 16 * 2**20
_NODE_BYTES, _WEIGHT_BYTES = 1000, 16
_OLDEST_GENERATION = 2


class _HeldNetworks:
    def __init__(self) -> None:
        self._alive: WeakValueDictionary[int, Network] = WeakValueDictionary()
        self._new_bytes = 0
        #: The identity of the certificate that each network in the cache has, by its hash.
        self._certificates: dict[int, int] = {}

    def note(self, net: Network) -> None:
        """Record that a network has gone into a sympy expression."""
        certificate, is_new = id(net.certificate), id(net) not in self._alive
        is_full = is_new and self._new_bytes > _MOST_BYTES
        if is_full or self._certificates.get(hash(net), certificate) != certificate:
            self._clear()
        self._certificates[hash(net)] = certificate
        if is_new:
            if self._on_collection not in gc.callbacks:
                gc.callbacks.append(self._on_collection)
            self._alive[id(net)] = net
            fold(net, self._count)

    def _count(self, node: Network, parts: list[None]) -> None:
        self._new_bytes += _NODE_BYTES + _WEIGHT_BYTES * _weights(node.label)

    def _on_collection(self, phase: str, details: dict[str, Any]) -> None:
        if phase == "start" and details["generation"] == _OLDEST_GENERATION and self._alive:
            self._clear()

    def _clear(self) -> None:
        self._new_bytes, self._certificates = 0, {}
        clear_cache()


def _weights(label: Any) -> int:
    if isinstance(label, tuple):
        return sum(map(_weights, label))
    return len(label.weights) + label.rows if isinstance(label, Affine) else 0


note_held = _HeldNetworks().note
