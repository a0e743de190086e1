"""Reading configs: bundled or from a file, with `extends` and with overrides."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from metacl.errors import InputError, unknown
from metacl.store.migrations.run_configs import stored_config
from metacl.training.config.keys import Config
from metacl.training.config.section import plain_name

MAX_CONFIG_BYTES = 1_000_000
MAX_DEPTH = 16
MAX_VALUES = 100_000
_PACKAGE = Path(__file__).parents[2]
# Inside the package in a wheel, beside it in a checkout.
BUNDLED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
FILE_KEYS = [
    "init",
    *(f"data.{part}path" for part in ("", "validation_", "test_", "descriptions_")),
    "data.tasks",
    "encoder.model",
    "encoder.vectors",
]
_DEFAULT_KINDS = {role: getattr(Config(), role).kind for role in ("encoder", "learner", "augment")}

ConfigSource = str | Path | Mapping[str, Any] | Config
Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        firsts: dict[str, yaml.Node] = {}
        for key, _ in node.value:
            if isinstance(key.value, str) and firsts.setdefault(key.value, key) is not key:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is repeated", key.start_mark)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def load_config(source: ConfigSource, overrides: Iterable[str] | Mapping[str, Any] = ()) -> Config:
    """Read and check a config, for `meta_train`. A wrong key or value raises `InputError`.

    Args:
        source: a bundled config's name, a YAML file, a dictionary of keys, or a `Config` to copy.
        overrides: `KEY=VALUE` strings or a {key: value} map. Keys may be nested or dotted.
    """
    if isinstance(source, Config):
        content = source.model_dump(
            exclude={"rates": source.rates.left_to_the_policy}, warnings=False
        )
    elif isinstance(source, Mapping):
        own = overlay(source)
        content = _extend(read_config(own.pop("extends")), own) if "extends" in own else own
    elif isinstance(source, str | Path):
        content = read_config(source)
    else:
        raise InputError(f"a config is a name, a file, a dictionary or a Config: {source!r:.60}")
    if not isinstance(overrides, Mapping):
        overrides = dict(map(_parse_override, overrides))
    return validate(Config, _extend(content, _nest(overrides)))


def named_files(config: Config) -> list[str]:
    """The files and folders that the config names, among which may be models on the hub."""
    keys = flatten(config.model_dump(warnings=False))
    return [keys[key] for key in FILE_KEYS if isinstance(keys.get(key), str)]


def bundled_names() -> list[str]:
    """The runnable bundled configs. A name that starts with _ is only for others to extend."""
    paths = (path.relative_to(BUNDLED) for path in BUNDLED.rglob("[!_]*.yaml"))
    return sorted(path.with_suffix("").as_posix() for path in paths)


def locate(source: str | Path, folder: Path = Path()) -> Path:
    for path in (folder / source, BUNDLED / f"{source}.yaml"):
        if path.is_file():
            return path
    if Path(source).suffix:
        raise InputError(f"the config file {folder / source} does not exist")
    raise unknown("config", str(source), bundled_names())


def lineage(source: str | Path) -> list[Path]:
    """A config's file, then the file that it extends, and so on."""
    paths = [locate(source)]
    while parent := read_yaml(paths[-1]).get("extends"):
        if len(paths) > MAX_DEPTH:
            raise InputError(f"{source}: `extends` goes in a circle, or past {MAX_DEPTH} files")
        paths.append(locate(str(parent), paths[-1].parent))
    return paths


def read_config(source: str | Path) -> dict[str, Any]:
    """A config's keys over those of the configs that it extends, not yet checked.

    A relative path is looked for beside the config that names it, then in the working folder.
    """
    merged: dict[str, Any] = {}
    for path in reversed(lineage(source)):
        is_a_runs = path.name == "config.json" and path.with_name("run.json").is_file()
        content = stored_config(path.parent) if is_a_runs else read_yaml(path)
        content.pop("extends", None)
        merged = _extend(merged, with_paths_beside(content, path.parent))
    return merged


def with_paths_beside(content: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The keys, nested, with each path that exists in the folder made absolute."""
    found = {
        key: str((folder / named).resolve())
        for key, named in flatten(content).items()
        if key in FILE_KEYS and isinstance(named, str) and (folder / named).exists()
    }
    return overlay(content, found)


def overlay(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Each layer's keys, nested or dotted, over those of the layers before it."""
    merged: dict[str, Any] = {}
    for layer in map(_nest, layers):
        merged = _extend(merged, layer, default_kinds={})
    return merged


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"the file {path} does not exist")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_CONFIG_BYTES:,} bytes for a config")
    content = _parse(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines")
    return content


def validate(kind: type[Model], content: Mapping[str, Any]) -> Model:
    """Check the content, and raise its first fault as one line."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        # An error's location also names the members of a union type. Keep only the config's keys.
        keys = [str(part) for part in fault["loc"] if not re.search(r"[\[-]", str(part))]
        if fault["type"] == "extra_forbidden":
            raise unknown("key", ".".join(map(str, fault["loc"])), known_keys(kind)) from error
        raise InputError(describe_fault(".".join(keys), fault)) from error


def describe_fault(key: str, fault: Any) -> str:
    found = "" if isinstance(fault["input"], dict) else f", not {fault['input']!r:.60}"
    return f"{key}: {fault['msg'].removeprefix('Value error, ')}{found}"


def known_keys(kind: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in kind.model_fields.items():
        yield prefix + name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from known_keys(field.annotation, f"{prefix}{name}.")


def flatten(content: Mapping[str, Any], prefix: str = "", separator: str = ".") -> dict[str, Any]:
    """{"a": {"b": 1}} -> {"a.b": 1}"""
    flat: dict[str, Any] = {}
    for key, value in content.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}{separator}", separator)
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _parse(text: str | bytes, where: str) -> Any:
    try:
        content = yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{where}{line}: {getattr(error, 'problem', error)}") from error
    except RecursionError as error:
        raise InputError(f"{where} is nested past the limit of {MAX_DEPTH} levels") from error
    _refuse_if_too_large(content, where)
    return content


def _refuse_if_too_large(content: Any, where: str) -> None:
    """It counts one depth at a time, since aliases can unfold into billions of values."""
    values, count = [content], 0
    for _ in range(MAX_DEPTH + 1):
        nests = [value for value in values if isinstance(value, dict | list | tuple)]
        count += sum(map(len, nests))
        if count > MAX_VALUES:
            raise InputError(f"{where} is past the limit of {MAX_VALUES:,} values")
        values = []
        for nest in nests:
            values += nest.values() if isinstance(nest, dict) else nest
    if values:
        raise InputError(f"{where} is nested past the limit of {MAX_DEPTH} levels")


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, value = override.partition("=")
    if not (equals and key.strip()):
        raise InputError(f"--set takes KEY=VALUE, not {override!r}")
    return key.strip(), _parse(value, f"--set {key}")


def _nest(content: Mapping[str, Any]) -> dict[str, Any]:
    """{"a.b": 1} -> {"a": {"b": 1}}"""
    nested: dict[str, Any] = {}
    for dotted, value in content.items():
        first, *rest = str(dotted).split(".", MAX_DEPTH)
        for key in reversed(rest):
            value = {key: value}
        nested = _merge(nested, {first: value})
    return nested


def _extend(
    base: Mapping[str, Any],
    changes: Mapping[str, Any],
    default_kinds: Mapping[str, str] = _DEFAULT_KINDS,
) -> dict[str, Any]:
    """Nested keys over others. A component whose kind changes loses its old arguments."""
    kept = dict(base)
    for role in _DEFAULT_KINDS:
        old, new = base.get(role), changes.get(role)
        if isinstance(old, dict) and isinstance(new, dict):
            old_kind = old.get("kind", default_kinds.get(role))
            if old_kind and plain_name(new.get("kind", old_kind)) != plain_name(old_kind):
                del kept[role]
    return _merge(kept, changes)


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Section by section. A `Path` becomes a string, as it would be in a YAML file."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            section = merged.get(key)
            value = _merge(section if isinstance(section, dict) else {}, value)
        merged[key] = str(value) if isinstance(value, Path) else value
    return merged
