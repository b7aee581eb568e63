"""Runs `subgoal` in this process, so that JAX is imported only once."""

import contextlib
import io
import json
import sys
from typing import NamedTuple
from unittest import mock

import pytest

from subgoal.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["subgoal", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit_,
    ):
        main()
    return Result(exit_.value.code, out.getvalue(), err.getvalue())
