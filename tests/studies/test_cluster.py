import os
import shutil
import socket
from pathlib import Path

import jax
import own_parts
import pytest
from studies import coins

import subgoal
from subgoal.studies import cluster
from subgoal.studies.checking import Resolver
from subgoal.studies.design import Layer, read_design
from subgoal.studies.running import Where, prepare, run_study

ray = pytest.importorskip("ray")
cluster_utils = pytest.importorskip("ray.cluster_utils")


@pytest.fixture(scope="module")
def address():
    """Of two real nodes on the loopback interface. One claims to have a GPU."""
    node = {"num_cpus": 1, "object_store_memory": 80_000_000, "include_dashboard": False}
    with cluster.kept_private():
        nodes = cluster_utils.Cluster(initialize_head=True, head_node_args=node)
        try:
            nodes.add_node(**node, num_gpus=1)
            yield nodes.address
        finally:
            nodes.shutdown()


@pytest.fixture
def seen_only_here(tmp_path):
    """A path to a folder that leads nowhere in any other process."""
    if not Path("/proc/self/fd").exists():
        pytest.skip("needs /proc")
    descriptor = os.open(tmp_path, os.O_RDONLY)
    yield Path(f"/proc/self/fd/{descriptor}")
    os.close(descriptor)


@pytest.mark.slow
def test_two_nodes_give_a_local_runs_results_though_a_worker_is_killed(address, tmp_path):
    here = subgoal.study(coins.design("fair"), tmp_path / "here", workers=0)
    design = coins.design("fair", coins.dies_once(tmp_path / "died"))
    there = subgoal.study(design, tmp_path / "there", ray=address)
    assert (tmp_path / "died").exists()
    assert there.failures == []
    assert (
        there.record.hardware
        == f"Ray: 2 nodes, 2 cores, {int(jax.default_backend() != 'cpu')} GPUs"
    )
    assert coins.numbers(there) == coins.numbers(here) * 2


@pytest.mark.slow
def test_a_task_file_that_no_node_can_see_is_sent_to_them(address, seen_only_here):
    file = shutil.copy(coins.FILE, seen_only_here / "mine.py")
    resolver = Resolver({"mine": f"{file}:fair"})
    design = read_design(coins.design(seeds=1) | {"tasks": ["mine"]})
    study = run_study(prepare(design, resolver, "default", Layer()), resolver, Where(ray=address))
    assert study.failures == []
    assert study.cells[0].seeds[0].result.steps == 480


def test_an_agent_file_that_no_node_can_see_is_sent_to_them(address, seen_only_here):
    file = shutil.copy(own_parts.__file__, seen_only_here / "mine.py")
    resolver = Resolver({"coin": f"{coins.FILE}:fair"}, {"mine": f"{file}:flat"})
    design = read_design({"tasks": ["coin"], "agents": ["mine"], "seeds": 1, "steps": 800})
    study = run_study(prepare(design, resolver, "default", Layer()), resolver, Where(ray=address))
    assert (study.failures, study.cells[0].scores().tolist()) == ([], [1])


def test_a_node_that_cannot_see_the_folder_is_named(address, seen_only_here):
    refusal = pytest.raises(subgoal.UsageError, match=r"node \w+ at 127.0.0.1 cannot see")
    with refusal, cluster.connected(address, seen_only_here):
        pass


def test_an_address_where_nothing_listens_is_refused():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(subgoal.UsageError, match="Cannot reach Ray"):
            subgoal.study(coins.design("fair"), ray=f"127.0.0.1:{unused.getsockname()[1]}")
