import psutil
import pytest

from subgoal import machine

SECOND_VERSION = {
    "pod/cpu.max": "100000 100000",
    "pod/job/cpu.max": "max 100000",
    "pod/memory.max": "max",
    "pod/job/memory.max": "5000",
    "pod/job/memory.current": "3000",
    "pod/job/memory.stat": "anon 1\ninactive_file 500",
}
FIRST_VERSION = {
    "cpu,cpuacct/cpu.cfs_quota_us": "50000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": "5000",
    "memory/memory.usage_in_bytes": "3000",
    "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500",
}


@pytest.fixture
def container(tmp_path, monkeypatch):
    def make(membership, files):
        for name, text in (files | {"cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    return make


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job", SECOND_VERSION),
        ("3:cpu,cpuacct:/docker/1\n2:memory:/docker/1", FIRST_VERSION),
    ],
)
def test_a_containers_limits_are_honoured(container, membership, files):
    container(membership, files)
    assert (machine.cores.__wrapped__(), machine.free_bytes()) == (1, 2500)


def test_with_no_limit_the_whole_machine_is_used(container):
    container("3:cpu,cpuacct:/", FIRST_VERSION | {"cpu,cpuacct/cpu.cfs_quota_us": "-1"})
    assert machine.cores.__wrapped__() == 64
    assert machine.free_bytes() == pytest.approx(psutil.virtual_memory().available, rel=0.3)
