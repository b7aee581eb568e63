"""Times exported agents: a step, and the first action after starting Python.

python benchmarks/exported.py

Beside each is a graph of as many additions and nothing else, which shows what onnxruntime charges
for a node on this machine.
"""

import json
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper

import subgoal

CASES = [
    ("errands", "rh-q"),
    ("errands", "rh-ppo"),
    ("CartPole-v1", "r-ppo"),
    ("CartPole-v1", "ppo"),
]
FIRST_ACTION = "from policy import Policy; Policy().act({}, reached=[])"


def microseconds(call, *arguments, **keywords):
    began = time.perf_counter()
    call(*arguments, **keywords)
    return 1e6 * (time.perf_counter() - began)


def step_time(policy, episodes):
    times = []
    while len(times) < 5000:
        for episode in episodes:
            policy.reset()
            times += [microseconds(policy.act, seen, reached=held) for seen, held in episode]
    return round(statistics.median(times))


def first_action_time(folder, observation):
    call = [sys.executable, "-c", FIRST_ACTION.format(observation.tolist())]
    times = [microseconds(subprocess.run, call, cwd=folder, check=True) for _ in range(9)]
    return round(statistics.median(times) / 1e6, 2)


def usual_nodes(folder):
    """Those that run while no option has ended."""
    *before, last = onnx.load(folder / "policy.onnx").graph.node
    rest = helper.get_node_attr_value(last, "then_branch").node if last.op_type == "If" else [last]
    return len(before) + len(rest)


def additions_time(count):
    nodes = [helper.make_node("Add", [f"x{n}", "x0"], [f"x{n + 1}"]) for n in range(count)]
    ports = [
        [helper.make_tensor_value_info(f"x{n}", onnx.TensorProto.FLOAT, [1])] for n in (0, count)
    ]
    graph = helper.make_graph(nodes, "additions", *ports)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    session, given = (
        onnxruntime.InferenceSession(model.SerializeToString()),
        {"x0": np.ones(1, "f4")},
    )
    return round(statistics.median(microseconds(session.run, None, given) for _ in range(5000)))


def measure(task, agent, folder):
    run = subgoal.train(task, agent, steps=30_000, out=folder / "run", progress=False)
    subgoal.export(run, folder)

    def holding(step):
        return [goal.name for goal in run.task.goals if goal.reached(step.observation, step.info)]

    episodes = [[(s.observation, holding(s)) for s in run.rollout(env_seed=n)] for n in range(10)]
    return {
        "exported step, µs": step_time(runpy.run_path(folder / "policy.py")["Policy"](), episodes),
        "step in JAX, µs": step_time(run.policy(), episodes),
        "nodes": usual_nodes(folder),
        "as many additions, µs": additions_time(usual_nodes(folder)),
        "first action, s": first_action_time(folder, episodes[0][0][0]),
    }


if __name__ == "__main__":
    for task, agent in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            found = measure(task, agent, Path(scratch))
        print(json.dumps({"task": task, "agent": agent} | found, ensure_ascii=False), flush=True)
