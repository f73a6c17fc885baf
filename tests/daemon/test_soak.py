"""A short run of benchmarks/soak.py."""

import json
import subprocess
import sys
from pathlib import Path

SOAK = Path(__file__).parents[2] / "benchmarks" / "soak.py"


def test_hours_of_audio_leave_memory_flat_and_a_monologue_has_one_name():
    done = subprocess.run([sys.executable, SOAK, "--hours=2.7"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["flat"] and report["runs"] > 50 and report["reloads"] > 20
    assert list(report["monologue_names"]) == ["John"]
