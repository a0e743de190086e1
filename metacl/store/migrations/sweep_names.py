"""The words that are hashed into the names of a sweep's runs and results.

They stay as the first sweeps had them, so that a sweep finds what an earlier release finished, and
never takes a run of another algorithm for its own.
"""

from typing import Any

_TEST = "SweepTest(ways={ways}, shots={shots}, episodes={episodes}, descriptions={descriptions})"
_HASHED_KINDS = {"proto-maml": "maml", "maml": "maml with a linear head"}


def keys_as_hashed(
    keys: dict[str, Any], rates: dict[str, Any], names_policy: bool
) -> dict[str, Any]:
    """Today's keys in those words.

    Args:
        keys: the dotted keys whose values are not the defaults.
        rates: the whole `rates` section.
        names_policy: whether the config sets `rates.policy` itself.
    """
    keys = {key: value for key, value in keys.items() if key != "rates.policy"}
    are_learned = rates["kind"] == "metaclslr" and rates["layers"]
    if rates["policy"] == "bounded" and (are_learned or names_policy):
        keys["rates.policy"] = "bounded"
    if rates["update"] == "adam":
        keys["rates.update"] = "adam"
    if are_learned:
        keys |= {f"rates.{key}": rates[key] for key in ("task", "hidden") if not rates[key]}
    kind = keys.get("learner.kind")
    if kind in _HASHED_KINDS:
        keys["learner.kind"] = _HASHED_KINDS[kind]
    elif kind == "l2l" and (wraps := keys.pop("learner.wraps", "maml")) != "proto-maml":
        keys["learner.wraps"] = wraps
    return keys


def tests_as_hashed(tests: list[dict[str, Any]]) -> str:
    none_rates = [test["none_rate"] for test in tests]
    spelled = f"[{', '.join(_TEST.format(**test) for test in tests)}]"
    return spelled if set(none_rates) == {None} else spelled + repr(none_rates)
