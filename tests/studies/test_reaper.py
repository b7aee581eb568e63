import subprocess
import sys

from subgoal.studies.reaper import reaping

WAITING = [sys.executable, "-c", "import sys; sys.stdin.read()"]


def test_only_processes_started_in_the_block_are_ended():
    with subprocess.Popen(WAITING, stdin=subprocess.PIPE) as earlier:
        with reaping() as mark:
            later = subprocess.Popen(WAITING, stdin=subprocess.PIPE)
            mark()
        later.communicate()
    assert earlier.returncode == 0
    assert later.returncode != 0
