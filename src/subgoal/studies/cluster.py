"""Runs jobs on Ray. Nodes write straight into the study's folder, on a shared file system."""

import contextlib
import dataclasses
import functools
import logging
import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jax

from subgoal.agents.resolution import find_agent
from subgoal.errors import SubgoalError, UsageError, describe, import_extra
from subgoal.machine import cores
from subgoal.studies.checking import file_of
from subgoal.studies.jobs import ATTEMPTS, CRASHED, Ended, Job
from subgoal.studies.local import pack, work_packed
from subgoal.studies.reaper import reaping
from subgoal.tasks.lookup import find_task

_KNOCKING_SECONDS = 10
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps Ray on the loopback interface on every system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@contextlib.contextmanager
def kept_private() -> Iterator[None]:
    """A Ray that is started inside this block talks to nothing beyond this machine.

    Even with the dashboard and usage statistics off, Ray's API server asks cloud metadata
    services where it is running. No option stops that, and a study does not need the server.
    """
    with (
        mock.patch.dict(os.environ, _PRIVATE),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextlib.contextmanager
def connected(address: str | bool, out: Path) -> Iterator[Cluster]:
    """To the Ray that this process already uses; or else to `address`, or for True a new one."""
    ray = import_extra("ray", "ray")
    with contextlib.ExitStack() as stack:
        if isinstance(address, str) and not ray.is_initialized():
            stack.callback(ray.shutdown)
            _join(ray, address)
        elif not ray.is_initialized():
            stack.enter_context(kept_private())
            # Ray's agents would outlive a study that is killed.
            mark = stack.enter_context(reaping())
            stack.callback(ray.shutdown)
            ray.init("local", include_dashboard=False, num_cpus=cores(), **_QUIET)
            mark()
        yield Cluster(ray, out)


def _join(ray: Any, address: str) -> None:
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if host:
            # Ray itself would go on trying a wrong address for minutes.
            socket.create_connection((host.strip("[]"), int(port)), _KNOCKING_SECONDS).close()
        ray.init(address, **_QUIET)
    except (OSError, OverflowError, RuntimeError, ValueError) as error:
        raise UsageError(
            f"Cannot reach Ray at {address}: {error}. "
            "Check the address, or give --ray alone to start Ray on this machine."
        ) from error


class Cluster:
    def __init__(self, ray: Any, out: Path) -> None:
        self._ray = ray
        self._nodes = [n for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU", 0) >= 1]
        if not self._nodes:
            raise UsageError("No Ray node has a CPU to offer. Start one with --num-cpus.")
        self._cpus = [int(node["Resources"]["CPU"]) for node in self._nodes]
        self._gpus = int(ray.cluster_resources().get("GPU", 0))
        if self._gpus and not ray.get(ray.remote(num_gpus=1, max_calls=1)(_jax_has_a_gpu).remote()):
            self._gpus = 0
        self.capacity = self._gpus or sum(self._cpus)
        self.hardware = f"Ray: {len(self._nodes)} nodes, {sum(self._cpus)} cores, {self._gpus} GPUs"
        # A folder of the same name may exist on a node's own disk, so look for a new file in it.
        with tempfile.NamedTemporaryFile(dir=out, prefix=".shared-") as token:
            if blind := self._nodes_without(token.name):
                raise UsageError(
                    f"The Ray node {blind[0]} cannot see {out}. "
                    "Give --out a folder on a file system that every node mounts at the same path."
                )

    def run(self, jobs: Sequence[Job]) -> Ended:
        ray = self._ray

        @functools.cache
        def portable(source: Any, find: Any) -> Any:
            """A file that some node cannot see travels as the task or agent that it defines."""
            return (
                find(source) if (file := file_of(source)) and self._nodes_without(file) else source
            )

        remote = ray.remote(max_retries=ATTEMPTS - 1, num_gpus=min(1, self._gpus))(_work_on_node)
        paths = [str(Path(entry).resolve()) for entry in sys.path]
        waiting = {}
        for job in jobs:
            source, agent = portable(job.source, find_task), portable(job.agent, find_agent)
            packed = pack(dataclasses.replace(job, source=source, agent=agent))
            sized = remote.options(num_cpus=min(job.cores, *self._cpus))
            waiting[sized.remote(packed, paths)] = job
        try:
            while waiting:
                (ended,), _ = ray.wait(list(waiting))
                yield waiting.pop(ended), self._outcome(ended)
        finally:
            for unfinished in waiting:
                ray.cancel(unfinished, force=True)

    def _outcome(self, ended: Any) -> str | None:
        errors = self._ray.exceptions
        try:
            return self._ray.get(ended)
        except errors.WorkerCrashedError, errors.OutOfMemoryError, errors.NodeDiedError:
            return CRASHED
        except errors.RayError as error:
            return f"Ray could not run it: {describe(getattr(error, 'cause', error))}"

    def _nodes_without(self, path: str | Path) -> list[str]:
        ray = self._ray
        on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        # A lambda is sent by value, which spares each node importing JAX to answer.
        exists = ray.remote(num_cpus=0)(lambda path: Path(path).exists())
        asked = [
            exists.options(scheduling_strategy=on_node(node["NodeID"], soft=False)).remote(path)
            for node in self._nodes
        ]
        try:
            answers = ray.get(asked)
        except ray.exceptions.RayError as error:
            raise SubgoalError(f"A Ray node does not answer: {error} Try again.") from error
        return [
            f"{node['NodeID'][:8]} at {node['NodeManagerAddress']}"
            for node, sees in zip(self._nodes, answers, strict=True)
            if not sees
        ]


def _jax_has_a_gpu() -> bool:
    """Ray counts every card, though JAX may be installed without CUDA."""
    return jax.default_backend() != "cpu"


def _work_on_node(packed: bytes, paths: Sequence[str]) -> str | None:
    """`paths` lead to the modules beside the user's script, where the node can see them."""
    sys.path += [path for path in paths if path not in sys.path]
    return work_packed(packed)
