"""From a module, parameters or parameter groups to named groups that each get a rate."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor, nn

from metacl.encoders import Encoder
from metacl.errors import InputError

# PyTorch's parameter groups, each with a `name` beside its `params`.
ParamGroups = list[dict[str, Any]]
Trainable = nn.Module | Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]


def param_groups(model: Trainable, initial: float | Sequence[float] | None = None) -> ParamGroups:
    """The parameter groups, without frozen parameters or groups that would then be empty.

    Args:
        initial: the initial rates. A Hugging Face model is split into its layers, unless this is a
            list with one rate for each of its child modules.
    """
    if isinstance(model, nn.Module):
        groups = [{"name": n, "params": p} for n, p in _of_module(model, initial).items()]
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


def layer_groups(model: nn.Module) -> dict[str, list[nn.Parameter]]:
    """The model's trainable parameters by layer group, each in the first group that names it.

    The groups come from the model's own `layer_groups()`, if it has one. Otherwise each child
    module is a group, and a metacl encoder is split into its own groups.
    """
    named: list[tuple[str, Any]] = []
    if hasattr(type(model), "layer_groups"):
        named += model.layer_groups().items()  # type: ignore[operator]
    else:
        for name, child in model.named_children():
            split = isinstance(child, Encoder)
            named += layer_groups(child).items() if split else [(name, child.parameters())]
    placed: set[nn.Parameter] = set()
    groups: dict[str, list[nn.Parameter]] = {}
    for name, weights in [*named, ("other", model.parameters())]:
        for weight in weights:
            if weight.requires_grad and weight not in placed:
                placed.add(weight)
                groups.setdefault(name, []).append(weight)
    return groups


def _of_module(model: nn.Module, initial: Any) -> dict[str, list[nn.Parameter]]:
    if (wrapped := _wrapped(model)) is not None:
        return _with_wrappers_weights(_of_module(wrapped, initial), model)
    groups = layer_groups(model)
    is_hugging_face = hasattr(model, "base_model_prefix") and not hasattr(model, "layer_groups")
    if not is_hugging_face or (isinstance(initial, Sequence) and len(initial) == len(groups)):
        return groups
    # Tied weights belong to the first layer that has them.
    owners: dict[nn.Parameter, str] = {}
    for name, layer in [*_layers(model), ("other", model)]:
        for weight in layer.parameters():
            owners.setdefault(weight, name)
    groups = {}
    for weight, name in owners.items():
        groups.setdefault(name, []).append(weight)
    return groups


def _wrapped(model: nn.Module) -> nn.Module | None:
    """The module inside a wrapper of learn2learn's, of data parallelism or of `torch.compile`."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    is_parallel = isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel)
    if hasattr(type(model), "layer_groups"):
        return None
    children = dict(model.named_children())
    return children.get("module" if is_parallel or "learn2learn" in packages else "_orig_mod")


def _with_wrappers_weights(
    groups: dict[str, list[nn.Parameter]], wrapper: nn.Module
) -> dict[str, list[nn.Parameter]]:
    """Add what the wrapper itself learns. MetaSGD's rates join the layers that they belong to."""
    owners = {weight: name for name, weights in groups.items() for weight in weights}
    children = dict(wrapper.named_children())
    if "lrs" in children:
        pairs = zip(children["module"].parameters(), children["lrs"].parameters(), strict=True)
        owners |= {rate: owners[weight] for weight, rate in pairs if weight in owners}
    groups = {name: [] for name in groups}
    for weight in wrapper.parameters():
        groups.setdefault(owners.get(weight, "wrapper"), []).append(weight)
    return groups


def _layers(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Each block of a stack, and each whole part outside the stacks, such as the embeddings."""
    for name, child in module.named_children():
        has_stack = any(isinstance(part, nn.ModuleList) for part in child.modules())
        if has_stack and not isinstance(module, nn.ModuleList):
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
