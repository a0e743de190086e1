"""From a module, parameters or parameter groups to named groups that each get a rate."""

from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor, nn

from metacl.encoders import Encoder
from metacl.errors import InputError

Groups = dict[str, list[nn.Parameter]]
# PyTorch's parameter groups, each with a `name` beside its `params`.
ParamGroups = list[dict[str, Any]]
Trainable = nn.Module | Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]


def param_groups(model: Trainable) -> ParamGroups:
    """The parameter groups, without frozen parameters or groups that would then be empty."""
    if isinstance(model, nn.Module):
        groups = [{"name": name, "params": own} for name, own in layer_groups(model).items()]
    else:
        given: list[Any] = [model] if isinstance(model, Tensor) else list(model)
        groups = given if given and isinstance(given[0], dict) else _of_parameters(given)
    named: dict[str, dict[str, Any]] = {}
    for number, group in enumerate(groups):
        members = [group["params"]] if isinstance(group["params"], Tensor) else group["params"]
        weights = [weight for _, weight in map(_with_name, members) if weight.requires_grad]
        name = str(group.get("name") or f"group {number}")
        name = f"{name} {number}" if name in named else name
        if weights:
            named[name] = group | {"name": name, "params": weights}
    if not named:
        raise InputError("the learner has no trainable parameters")
    return list(named.values())


def layer_groups(model: nn.Module) -> Groups:
    """The model's trainable parameters by layer group, each in the first group that names it.

    The groups come from the model's own `layer_groups()`, if it has one. A wrapper has those of the
    module inside, and a Hugging Face model has one for each layer. Otherwise each child module is a
    group, but a metacl encoder or a wrapper is split into its own groups.
    """
    placed: set[nn.Parameter] = set()
    groups: Groups = {}
    for name, weights in [*_named_parts(model), ("other", model.parameters())]:
        for weight in weights:
            if weight.requires_grad and weight not in placed:
                placed.add(weight)
                groups.setdefault(name, []).append(weight)
    return groups


def _named_parts(model: nn.Module) -> Iterator[tuple[str, Iterable[nn.Parameter]]]:
    if hasattr(type(model), "layer_groups"):
        yield from model.layer_groups().items()  # type: ignore[operator]
    elif (wrapped := unwrapped(model)) is not model:
        # MetaSGD learns a tensor of rates for each weight, which joins that weight's layer.
        own_rates = dict(zip(wrapped.parameters(), getattr(model, "lrs", ()), strict=False))
        for name, weights in layer_groups(wrapped).items():
            yield name, weights + [own_rates[weight] for weight in weights if weight in own_rates]
    elif hasattr(model, "base_model_prefix"):
        yield from ((name, layer.parameters()) for name, layer in _layers(model))
    else:
        for name, child in model.named_children():
            if isinstance(child, Encoder):
                yield from layer_groups(child).items()
            elif unwrapped(child) is not child and len(layers := layer_groups(child)) > 1:
                yield from ((f"{name}.{layer}", weights) for layer, weights in layers.items())
            else:
                yield name, child.parameters()


def unwrapped(model: nn.Module) -> nn.Module:
    """The model without its wrapper, if it has learn2learn's, a parallel one or a compiled one."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    is_parallel = isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel)
    name = "module" if is_parallel or "learn2learn" in packages else "_orig_mod"
    return dict(model.named_children()).get(name, model)


def _layers(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Each block of a list of layers, and each whole part outside those, such as the embeddings."""
    for name, child in module.named_children():
        has_blocks = any(isinstance(part, nn.ModuleList) for part in child.modules())
        if has_blocks and not isinstance(module, nn.ModuleList):
            yield from _layers(child, f"{prefix}{name}.")
        else:
            yield prefix + name, child


def _of_parameters(parameters: list[Any]) -> ParamGroups:
    """Group bare parameters into layers: each matrix with the vectors that follow it."""
    groups: ParamGroups = []
    for name, weight in map(_with_name, parameters):
        if weight.ndim > 1 or not groups:
            groups.append({"name": name.removesuffix(".weight"), "params": []})
        groups[-1]["params"].append(weight)
    return groups


def _with_name(member: Any) -> tuple[str, Tensor]:
    name, weight = member if isinstance(member, tuple) else ("", member)
    if not isinstance(weight, Tensor):
        kind = type(weight).__name__
        raise InputError(f"give a module, its parameters or parameter groups, not {kind} items")
    return name, weight
