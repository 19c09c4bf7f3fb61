"""A tensor with no data, which records what a module's own `forward` does to it.

PyTorch hands every call on it to `__torch_function__`, so nothing happens to it unseen.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from nnalg.formats.importing.tensor_operations import TensorOperations
from nnalg.formats.importing.tracing import Traced
from nnalg.formats.pytorch.function_rules import MOVES, OBSTACLES, RULES, UNROUNDED, Extremes
from nnalg.support.errors import NnalgError

_QUESTIONS = {
    *("dim", "dtype", "hash", "is_complex", "is_cuda", "is_floating_point", "is_nested", "layout"),
    *("len", "ndim", "ndimension", "numel", "requires_grad", "shape", "size"),
}
_CASTS = {"bfloat16", "cpu", "double", "float", "half", "to", "type", "type_as"}
_IN_PLACE_OPERATORS = {"iadd", "isub", "imul", "idiv", "itruediv"}


class StandIn(torch.Tensor):
    operations: TensorOperations
    _value: Traced
    #: Shared by the tensors that may share memory. Its entry is the one that was last written to.
    _written: list[Traced | None]
    _seen: Traced | None

    @classmethod
    def of(
        cls, value: Traced, operations: TensorOperations, dtype: Any, base: StandIn | None = None
    ) -> StandIn:
        tensor = torch.empty(value.shape, dtype=dtype, device="meta").as_subclass(cls)
        tensor.operations, tensor._value = operations, value
        tensor._written = [None] if base is None else base._written
        tensor._seen = tensor._written[0]
        return tensor

    def traced(self) -> Traced:
        if self._seen is not self._written[0]:
            raise NnalgError(
                "it reads a tensor after a view of it was changed in place. Write y = y + z for "
                "y += z, and leave out inplace=True."
            )
        return self._value

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        written = (
            function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        )
        name, kwargs = written.strip("_"), dict(kwargs or {})
        if name in _QUESTIONS:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs)
        if name == "device":
            return torch.device("cpu")
        args = (kwargs.pop("input"), *args) if "input" in kwargs else args
        is_in_place = kwargs.pop("inplace", False) or written == f"{name}_"
        if name in _IN_PLACE_OPERATORS:
            name, is_in_place = name[1:], True
        if isinstance(args[0], cls) and name in MOVES and not is_in_place:
            return args[0]._moved(function, args[1:], kwargs)
        if isinstance(args[0], cls) and name in _CASTS:
            return args[0]._cast(function, args[1:], kwargs)
        if name not in RULES:
            reason = OBSTACLES.get(name, "nnalg has no rule for that function.")
            raise NnalgError(f"it calls {written}, and {reason}")
        result = _computed(name, args, kwargs)
        return _written_into(args[0], result) if is_in_place else result

    def _moved(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        def wrapped(indices: Any) -> StandIn:
            if indices.dtype != torch.int64:
                raise NnalgError("it reads the bits of a tensor as another type.")
            self.operations.spend_on(self._value, indices.numel())
            value = self.operations.picked(self._value, indices.numpy())
            return self.of(value, self.operations, self.dtype, self)

        result = function(torch.tensor(self.traced().indices), *_blank(args), **kwargs)
        return wrapped(result) if torch.is_tensor(result) else tuple(map(wrapped, result))

    def _cast(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> StandIn:
        dtype = function(torch.empty(0, dtype=self.dtype), *_blank(args), **kwargs).dtype
        if dtype not in (self.dtype, torch.float32, torch.float64):
            raise NnalgError("it rounds a tensor. Only a cast to float or double imports.")
        return self.of(self.traced(), self.operations, dtype, self)


def _blank(args: Any) -> list[Any]:
    """For arguments that only lend their shape or type."""
    return [torch.zeros(a.shape, dtype=a.dtype) if isinstance(a, StandIn) else a for a in args]


def _computed(name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    given = [*args, *kwargs.values()]
    entries = (e for a in given for e in (a if isinstance(a, list | tuple) else [a]))
    some = next(entry for entry in entries if isinstance(entry, StandIn))

    def operand(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [*map(operand, value)]
        if isinstance(value, float) and name not in UNROUNDED:
            return torch.tensor(value, dtype=some.dtype).real.item()
        if isinstance(value, StandIn):
            return value.traced()
        return as_array(value) if torch.is_tensor(value) else value

    named = {"dim" if key == "axis" else key: operand(value) for key, value in kwargs.items()}
    try:
        with np.errstate(all="ignore"):
            result = RULES[name](some.operations, *map(operand, args), **named)
    except TypeError:
        keywords = f" ({', '.join(kwargs)})" if kwargs else ""
        raise NnalgError(f"it calls {name} in a way that has no rule{keywords}.") from None
    if isinstance(result, Extremes):
        return Extremes(StandIn.of(result.values, some.operations, some.dtype))
    is_same = isinstance(args[0], StandIn) and result is args[0]._value
    return StandIn.of(result, some.operations, some.dtype, args[0] if is_same else None)


def _written_into(target: Any, result: StandIn) -> StandIn:
    if not isinstance(target, StandIn):
        raise NnalgError("it writes into a constant tensor in place. Write y = y + z for y += z.")
    if result._value is not target._value:
        target._value = target._seen = target._written[0] = result._value
    return target


def as_array(tensor: Any) -> np.ndarray:
    if tensor.is_meta:
        raise NnalgError("there are no weights in it. Load or initialise them first.")
    values = tensor.detach().cpu().resolve_conj()
    array: np.ndarray = (values.cdouble() if values.is_complex() else values.double()).numpy()
    return array
