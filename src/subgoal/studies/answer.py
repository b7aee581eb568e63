"""One plain sentence on whether the things that a study's claims are `about` helped."""

from collections import defaultdict
from collections.abc import Sequence

from subgoal.studies.claims import Judgement
from subgoal.studies.statistics import SEEDS_FOR_A_VERDICT


def answer(claims: Sequence[Judgement]) -> str | None:
    verdicts = defaultdict(set)
    for judgement in claims:
        if judgement.claim.about:
            verdicts[judgement.claim.about].add(judgement.verdict)
    if not verdicts:
        return None
    seeds = max(each.difference.seeds for judgement in claims for each in judgement.comparisons)
    if seeds < SEEDS_FOR_A_VERDICT:
        return (
            f"It takes {SEEDS_FOR_A_VERDICT} finished seeds of each agent to tell whether "
            f"{' or '.join(verdicts)} helps, and there are {seeds}."
        )
    helped = [name for name in verdicts if "holds" in verdicts[name]]
    useless = [name for name in verdicts if verdicts[name] == {"does not hold"}]
    unknown = [name for name in verdicts if name not in (*helped, *useless)]
    clauses = [
        (helped, f"{' and '.join(helped)} helped"),
        (useless, f"{' and '.join(useless)} did not help"),
        (unknown, f"there is no evidence from {seeds} seeds that {' or '.join(unknown)} helped"),
    ]
    sentence = ", and ".join(clause for names, clause in clauses if names)
    return f"{sentence[0].upper()}{sentence[1:]}."
