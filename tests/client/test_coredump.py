import resource
import subprocess
from pathlib import Path

import pytest

from tests.command import start


@pytest.mark.parametrize("forbidden_already", [False, True])
def test_a_crash_of_a_node_would_dump_no_memory(home, forbidden_already):
    hard = 0 if forbidden_already else resource.getrlimit(resource.RLIMIT_CORE)[1]
    with start(
        *("push", "-"),
        stdin=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, hard)),
    ) as node:
        node.stdin.write("\0" * 6400)
        node.stdin.flush()
        assert "daemon" in node.stderr.readline()
        limits = resource.prlimit(node.pid, resource.RLIMIT_CORE)
        dumped = Path(f"/proc/{node.pid}/coredump_filter").read_text()
        node.terminate()
    assert limits == ((1, 1) if hard else (0, 0))
    assert int(dumped, 16) == 0
