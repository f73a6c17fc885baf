"""Files that are replaced whole: the keys, exports and models."""

import os

import pytest

from spkd.atomic import replacing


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
