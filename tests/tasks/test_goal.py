import pytest

from subgoal import Goal, UsageError


@pytest.mark.parametrize("name", ["", " ", "(task)", 3, "caf\udce9"])
def test_a_name_that_cannot_be_shown_or_stored_is_refused(name):
    with pytest.raises(UsageError, match="A goal cannot be named"):
        Goal(name, "done")
