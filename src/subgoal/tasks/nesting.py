"""Checks goals that stand over other goals, and works out which level pursues each."""

from collections.abc import Mapping, Sequence

from subgoal.errors import UsageError, unknown

MAX_HEIGHT = 6


def heights(over: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """By name, for goals and those under each. The controller's goals have height 0."""
    found: dict[str, int] = {}

    def height(name: str, above: tuple[str, ...]) -> int:
        if name in above:
            raise UsageError(f"Goals cannot be over each other: {' > '.join([*above, name])}.")
        if name not in over:
            raise unknown(f"goal under {above[-1]!r}:", name, over)
        if name not in found:
            below = {height(under, (*above, name)) for under in over[name]}
            if len(below) > 1:
                raise UsageError(
                    f"The goals under {name!r} are not equally deep, so no one level can choose "
                    "among them. Put a goal over each of the shallower ones."
                )
            found[name] = max(below, default=-1) + 1
        return found[name]

    tallest = max((height(name, ()) for name in over), default=0)
    if tallest > MAX_HEIGHT:
        raise UsageError(f"The goals are nested over {MAX_HEIGHT} deep. Use fewer levels.")
    for name in over:
        if found[name] < tallest and not any(name in under for under in over.values()):
            raise UsageError(
                f"Goal {name!r} is under no goal, and is too low for the top level to choose. "
                "Name it in another goal's `over`."
            )
    return found
