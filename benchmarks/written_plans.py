"""How often written plans do the errands that training never asked for.

python benchmarks/written_plans.py --seeds 3
"""

import argparse
import json
import tempfile

import subgoal
from subgoal.tasks.builtin.jobs import Job, Jobs

LETTERS = "abcdefgh"


def orders(**settings):
    return {*map(tuple, subgoal.find_task("errands", settings).env.shown.tolist())}


def plan(order):
    """Its first state is the observation: the middle of the map, and the order."""
    symbols = ["s" + "_".join(map(str, (4, 4, *order)))]
    for number in order:
        symbols += [f"station {number}", f"station {number}:reached"]
    return [*symbols[:-1], "done"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    held_out, usual = sorted(orders() - orders(hold_out=True)), subgoal.find_task("errands")
    jobs = [Job(order, ["".join(LETTERS[number] for number in order)]) for order in held_out]
    unseen = subgoal.Task(Jobs(usual.env.map, LETTERS, jobs, 50), usual.goals, success="success")
    with tempfile.TemporaryDirectory() as folder:
        seeds, settings = parser.parse_args().seeds, {"task.hold_out": True}
        subgoal.train("errands", seeds=seeds, settings=settings, out=folder, progress=False)
        run = subgoal.load(folder, unseen)
        for name, grammar in ("network", None), ("plans", subgoal.grammar_for(map(plan, held_out))):
            successes = [result.success for result in run.evaluate(500, grammar=grammar)]
            print(json.dumps({"orders": len(held_out), "goals from": name, "success": successes}))
