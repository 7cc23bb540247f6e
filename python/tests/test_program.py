"""Running the program: its failures, its notes, and ending it."""

import pytest

import perfdig


def test_a_failure_has_the_commands_message(tmp_path):
    with pytest.raises(perfdig.Error, match="absent.data") as failure:
        perfdig.run("info", "-i", tmp_path / "absent.data")
    assert failure.value.status == 1
    assert not isinstance(failure.value, perfdig.UsageError)
