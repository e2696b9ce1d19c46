"""Changes a module's class and changes it back, whatever has wrapped its `forward`."""

import functools
from types import MethodType
from typing import Any

import torch
from torch import nn

_STOCK = "tilejit_stock_class"


def must_be_called(module: nn.Module, device: torch.device) -> bool:
    """Whether calling a part that could be fused, on this device, does more than its `forward`."""
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return True
    for hooks in (module._forward_hooks, module._forward_pre_hooks):
        if hooks and not all(map(_is_own_hook, hooks.values())):
            return True
    if "forward" not in module.__dict__:
        return False
    forward = module.forward
    if _is_idle_device_hook(module, device):
        forward = module.__dict__["_old_forward"]
    return not _is_method(forward, module, type(module))


def _is_own_hook(hook: object) -> bool:
    """tilejit's own only save launches."""
    return str(getattr(hook, "__module__", "")).startswith("tilejit.")


def _is_idle_device_hook(module: nn.Module, device: torch.device) -> bool:
    """Whether `forward` is the hook of a `device_map`, and has nothing to move or load."""
    forward, hook = module.__dict__["forward"], module.__dict__.get("_hf_hook")
    return (
        isinstance(forward, functools.partial)
        and getattr(forward.func, "__module__", None) == "accelerate.hooks"
        and hook is not None
        and type(hook).__name__ == "AlignDevicesHook"
        and not hook.offload
        and (hook.execution_device is None or torch.device(hook.execution_device) == device)
    )


def _is_method(value: object, module: nn.Module, owner: type[nn.Module]) -> bool:
    """Whether the value is that class's `forward`, bound to this module."""
    return (
        isinstance(value, MethodType)
        and value.__self__ is module
        and value.__func__ is owner.forward
    )


def _set_class(module: nn.Module, new: type[nn.Module]) -> bool:
    """Returns False if the module has a `forward` of its own, which may never call the new one."""
    old, module.__class__ = type(module), new
    # A wrapper, such as the hook of a `device_map`, keeps the old method in an attribute.
    kept = [name for name, value in vars(module).items() if _is_method(value, module, old)]
    for name in kept:
        setattr(module, name, MethodType(new.forward, module))
    return bool(kept) or "forward" not in vars(module)


def change_class(module: nn.Module, new: type[nn.Module]) -> bool:
    """Returns whether a call of the module is sure to reach the new class's `forward`."""
    vars(module).setdefault(_STOCK, type(module))
    return _set_class(module, new)


class Mixin(nn.Module):
    """Goes in front of a module's own class, which Transformers finds by its name or its type."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _blank, type(self).__bases__, self.__getstate__()


@functools.cache
def _mixed(mixin: type, stock: type) -> Any:
    return type(stock.__name__, (mixin, stock), {})


def _blank(mixin: type, stock: type) -> Any:
    return object.__new__(_mixed(mixin, stock))


def mix_in(module: nn.Module, mixin: type) -> bool:
    """Like `change_class`."""
    stock: type = type(module)
    return change_class(module, _mixed(mixin, stock))


def restore_class(module: nn.Module) -> None:
    """Undoes `change_class`, if the module has been through it."""
    if _STOCK in vars(module):
        _set_class(module, vars(module).pop(_STOCK))
