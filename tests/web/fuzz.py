"""Schemathesis against a real daemon. It takes minutes, so only `make fuzz` runs it."""

import subprocess
import sys

import pytest


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("is_enrolled", [False, True])
def test_the_api_keeps_to_its_description(manager, tmp_path, is_enrolled):
    # The description says only that a body is bytes, and random ones are rightly refused.
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{manager.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {manager.token}"),
        *("--checks", "all", "--exclude-checks", "positive_data_acceptance"),
        *("--exclude-path", "/v1/events"),  # Its response never ends.
        *("--max-examples", "50", "--seed", "1"),
    ]
    if is_enrolled:  # A generated name is nobody's, so most routes would stop at that.
        (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "John"')
        command += ["--exclude-method", "DELETE", "--exclude-method", "PATCH"]
        command += ["--exclude-path-regex", "undo$"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
