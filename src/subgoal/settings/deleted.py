"""Settings of earlier releases that are gone, and what to do instead."""

from collections.abc import Mapping
from typing import Any

from subgoal.errors import UsageError

_NO_BONUS = (
    "No agent is paid a bonus, or has its costs eased. The default agent tries its goals without "
    "one. To pay your own, give a Reward as meta.shaping."
)
_IN_ANY_LEVEL = {
    "foresight": "A goal pays 1 wherever it is reached. To pay more, give the Goal a `reward`.",
    "barrier": "To keep PPO's choices varied, raise `entropy`.",
    "highlights": "The default agent replays its rare successes. See `near_events`.",
}
DELETED = {
    "goals.bonus": _NO_BONUS,
    "goals.fade": _NO_BONUS,
    "goals.reluctance": "The default agent prefers named goals. See also goals.own_goal.",
} | {
    f"{level}.{name}": advice
    for level in ("controller", "meta")
    for name, advice in _IN_ANY_LEVEL.items()
}


def refuse_if_deleted(key: str) -> None:
    if key in DELETED:
        raise UsageError(f"The setting {key} no longer exists, so remove it. {DELETED[key]}")


def without_deleted(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in DELETED}
