"""Every change to the store, cut short at many points by kill -9 and by a full disk."""

import json
import os
import subprocess
import sys

import pytest

from spkd import Voices, demo

CHANGES = ["enroll", "rename", "undo", "forget", "import", "mirror", "migrate", "reload"]


def outcomes(change, fault, home, tmp_path):
    """For each point, how the change ended and whether the store is as "before" or "after" it."""
    other = Voices(tmp_path / "other")
    for name in ("Cori", "John"):
        other.enroll(name, demo.sentences(name)[1])
    other.export_archive(tmp_path / "voices.zip")
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "tests.voices.crashing",
            change,
            fault,
            home,
            tmp_path / "voices.zip",
        ],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # It forks.
        stdout=subprocess.PIPE,
        check=True,
    )
    return [tuple(outcome) for outcome in json.loads(done.stdout)]


@pytest.mark.parametrize("change", CHANGES)
def test_a_kill_at_any_point_leaves_the_change_whole_or_absent(enrolled, tmp_path, change):
    seen = outcomes(change, "kill", enrolled, tmp_path)
    assert sum(end == "killed" for end, _ in seen) >= 8
    assert set(seen) <= {("killed", "before"), ("killed", "after"), ("done", "after")}


@pytest.mark.parametrize("change", CHANGES)
def test_a_full_disk_refuses_the_change_and_loses_nothing(enrolled, tmp_path, change):
    seen = set(outcomes(change, "full", enrolled, tmp_path))
    if change == "reload":  # It loses only the cache.
        assert seen == {("done", "after")}
    else:
        assert seen == {("refused", "before"), ("done", "after")}
