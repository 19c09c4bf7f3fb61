"""`from_torch`: the network that a module computes, found by running it on a stand-in."""

import copy
from contextlib import suppress
from numbers import Integral
from typing import Any

from nnalg.algebra.network import Network
from nnalg.formats.importing.chain import chained
from nnalg.formats.importing.tensor_operations import TensorOperations
from nnalg.formats.importing.tracing import NotABatch
from nnalg.formats.pytorch.module_writer import import_torch
from nnalg.support.errors import NnalgError, brief

# What PyTorch and users' code raise on an input of the wrong shape.
_FAILURES = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError),
    *(RuntimeError, TypeError, ValueError),
)
_WIDTHS_TRIED = 2048


def from_torch(module: Any, input_dim: int | None = None) -> Network:
    """The network that a module computes in eval mode, on a batch of shape (samples, input_dim).

    By default `input_dim` is found by trying. The module stays as it is, in its own mode.
    """
    torch = import_torch()
    if not isinstance(module, torch.nn.Module):
        raise NnalgError(f"from_torch takes a torch.nn.Sequential or Module, not {brief(module)}.")
    if input_dim is not None and not (isinstance(input_dim, Integral) and input_dim >= 1):
        raise NnalgError(f"input_dim must be a whole number from 1, not {brief(input_dim)}.")
    _require_plain_calls(module)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        twin = _copy_in_eval_mode(module)
        dtype = next((tensor.dtype for tensor in _tensors(twin)), torch.float32)
        if input_dim is None:
            input_dim = _input_dim(twin, dtype)
        net, again = (_traced(twin, (samples, int(input_dim)), dtype) for samples in (2, 3))
    if net != again:
        raise NnalgError(
            "The module computes something else from call to call, even in eval mode: it draws "
            "random numbers, keeps a state, or depends on the size of the batch."
        )
    return net


def _traced(module: Any, shape: tuple[int, int], dtype: Any) -> Network:
    from nnalg.formats.pytorch.stand_in import StandIn

    stored = sum(tensor.numel() for tensor in _tensors(module))
    operations, running = TensorOperations(shape, 0, stored), [_place("", module)]
    hooks = []
    for name, part in module.named_modules():
        if name:
            hooks += [
                part.register_forward_pre_hook(lambda m, _, n=name: running.append(_place(n, m))),
                part.register_forward_hook(lambda *_: running.__delitem__(-1)),
            ]
    try:
        output = module(StandIn.of(operations.input, operations, dtype))
        if not isinstance(output, StandIn):
            raise NnalgError(
                f"it returns a {type(output).__name__}, not one tensor that depends on its input. "
                "Wrap it in a module that returns one."
            )
        return chained(operations.steps_to(output.traced()), shape[1])
    except NnalgError as error:
        raise type(error)(f"from_torch cannot read {running[-1]}: {error}") from None
    except NotABatch:
        reason = "it mixes the samples of a batch, or treats them differently."
    except _FAILURES as error:
        reason = f"it fails on one input of shape {shape} ({brief(error, 150)})."
    finally:
        for hook in hooks:
            hook.remove()
    raise NnalgError(f"from_torch cannot read {running[-1]}: {reason}")


def _input_dim(module: Any, dtype: Any) -> int:
    """A width on which the module runs, and where one more column fails or changes nothing."""
    torch = import_torch()
    widths = [part.in_features for part in module.modules() if isinstance(part, torch.nn.Linear)]
    if not widths:
        raise NnalgError("The module has no Linear layer to count its inputs by. Pass input_dim.")
    points = torch.randn(2, max(_WIDTHS_TRIED, widths[0]) + 1).to(dtype)

    def result(width: int) -> Any:
        with suppress(*_FAILURES):
            return module(points[:, :width].clone())
        return None

    # One column broadcasts to any number, so it comes last.
    for width in dict.fromkeys([widths[0], *range(2, _WIDTHS_TRIED + 1), 1]):
        if (own := result(width)) is None or (torch.is_tensor(own) and own.shape[:1] != (2,)):
            continue  # A reshape may have made other samples of these.
        if not torch.is_tensor(own) or (wider := result(width + 1)) is None:
            return int(width)
        if own.shape == wider.shape and torch.equal(own, wider):
            return int(width)
    _traced(module, (2, widths[0]), dtype)  # It may name another obstacle.
    raise NnalgError("Trying the module does not show how many inputs it takes. Pass input_dim.")


def _require_plain_calls(module: Any) -> None:
    torch = import_torch()
    registry = torch.nn.modules.module
    if registry._global_forward_hooks or registry._global_forward_pre_hooks:
        raise NnalgError(
            "A global forward hook may change what every module computes. Remove it first, with "
            "the handle that its registration returned."
        )
    for name, part in module.named_modules():
        place = _place(name, part)
        if isinstance(part, torch.jit.ScriptModule):
            raise NnalgError(f"from_torch cannot follow {place}. Pass it as it was before jit.")
        if any(map(torch.nn.parameter.is_lazy, part.parameters(recurse=False))):
            raise NnalgError(f"There are no weights in {place}, as it is lazy. Run the model once.")
        if any(tensor.is_meta for tensor in part.parameters(recurse=False)):
            raise NnalgError(f"There are no weights in {place}. Load or initialise them first.")
        if part._forward_hooks or not all(map(_sets_weights, part._forward_pre_hooks.values())):
            raise NnalgError(f"A hook may change the result of {place}. Remove it first.")
        # These could reach past the copy, or around the hooks that tell where a call is.
        if type(part).__call__ is not torch.nn.Module.__call__ or "forward" in vars(part):
            own = "forward, set on the object" if "forward" in vars(part) else "__call__"
            raise NnalgError(
                f"from_torch cannot read {place}, with its own {own}. Put that code into the "
                "forward of a class, or go through torch.onnx.export."
            )


def _sets_weights(hook: Any) -> bool:
    """Whether it is one of the hooks by which torch itself computes a layer's weights."""
    from torch.nn.utils.prune import BasePruningMethod
    from torch.nn.utils.spectral_norm import SpectralNorm
    from torch.nn.utils.weight_norm import WeightNorm

    known = (BasePruningMethod, SpectralNorm, WeightNorm)
    return any(type(hook).__call__ is kind.__call__ for kind in known)


def _copy_in_eval_mode(module: Any) -> Any:
    """Reading a weight can change a module: `spectral_norm` takes a step of its iteration."""
    torch = import_torch()
    # deepcopy refuses tensors that were computed with gradients, such as the hooks' weights.
    attributes = (value for part in module.modules() for value in vars(part).values())
    detached = {id(t): t.detach().clone() for t in attributes if torch.is_tensor(t)}
    try:
        twin = copy.deepcopy(module, detached).cpu()
    except (TypeError, RuntimeError) as error:
        raise NnalgError(
            f"from_torch works on a copy, and the module cannot be copied ({brief(error, 100)}). "
            "Pass a plain Sequential of its layers."
        ) from None
    twin.eval()
    for part in filter(torch.nn.utils.parametrize.is_parametrized, [*twin.modules()]):
        # Its attributes go through a cache that the copy shares with the original.
        computed = {
            name: property(lambda self, name=name: self.parametrizations[name]())  # type: ignore[misc]
            for name in part.parametrizations
        }
        part.__class__ = type(type(part).__name__, (type(part),), computed)
    return twin


def _tensors(module: Any) -> list[Any]:
    every = (*module.parameters(), *module.buffers())
    return [tensor for tensor in every if tensor.is_floating_point() or tensor.is_complex()]


def _place(name: str, part: Any) -> str:
    path = "".join(f"[{step}]" if step.isdigit() else f".{step}" for step in name.split("."))
    return f"{f'module{path}' if name else 'the module'}, a {type(part).__name__}"
