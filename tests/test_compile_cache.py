import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from subgoal.compiling import jit


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "subgoal"


def compile_adding(number, compiler=jit):
    assert compiler(lambda x: x + number)(np.float32(1)) == number + 1


@pytest.mark.filterwarnings("error")
def test_a_write_that_was_cut_short_heals(folder):
    compile_adding(1)
    (program,), (stamp,) = folder.glob("*-cache"), folder.glob("*-atime")
    program.write_bytes(program.read_bytes()[:10])
    stamp.unlink()
    compile_adding(2)
    compile_adding(1)
    assert [file.stat().st_size > 10 for file in folder.glob("*-cache")] == [True, True]


def test_the_users_own_programs_stay_out_of_it(folder):
    compile_adding(1)
    compile_adding(2, jax.jit)
    assert len(list(folder.glob("*-cache"))) == 1


def test_a_folder_that_the_user_gave_jax_is_respected(folder, tmp_path):
    jax.config.update("jax_compilation_cache_dir", theirs := str(tmp_path / "theirs"))
    try:
        compile_adding(1)
        assert jax.config.values["jax_compilation_cache_dir"] == theirs
    finally:
        jax.config.update("jax_compilation_cache_dir", None)
        reset_cache()
    assert not folder.exists()


def test_a_function_is_traced_once_however_often_it_is_made_a_program():
    traces = []

    def double(x):
        traces.append(x)
        return 2 * x

    assert [jit(double)(np.float32(n)) for n in range(3)] == [0, 2, 4]
    assert len(traces) == 1
