"""Files that are replaced whole: the keys, exports and models."""

import os
import signal
import subprocess
import sys

import pytest

from harness.running import eventually
from spkd.atomic import replacing

WRITER = """
import os, pathlib, sys, spkd.atomic
if sys.argv[2] == "named":
    del os.O_TMPFILE  # as on macOS or a FAT stick
with spkd.atomic.replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"a recording")
    print(file.flush(), flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("draft", ["unnamed", "named"])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, None])
def test_a_writer_leaves_no_draft_however_it_ends(tmp_path, draft, ending):
    (path := tmp_path / "voices.zip").write_bytes(b"former")
    command, pipe = [sys.executable, "-c", WRITER, path, draft], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as writer:
        assert writer.stdout.readline()
        if ending:
            os.killpg(writer.pid, ending)
    eventually(lambda: list(tmp_path.iterdir()) == [path])
    assert path.read_bytes() == (b"former" if ending else b"a recording")
    assert ending or path.stat().st_mode & 0o777 == 0o600


def test_a_failure_leaves_the_former_file_and_nothing_else(tmp_path):
    (path := tmp_path / "keys.json").write_bytes(b"former")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"former"


def test_the_content_reaches_the_disk_before_the_name_and_both_before_the_end(
    tmp_path, monkeypatch
):
    path, synced = tmp_path / "keys.json", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    with replacing(path) as file:
        file.write(b"new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
