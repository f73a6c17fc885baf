"""A small private JSON file, such as the keys. Changes are atomic, and serialised by a lock."""

import codecs
import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from spkd.atomic import replacing
from spkd_client.errors import SpkdError


@dataclass(frozen=True)
class JsonFile[T]:
    path: Path
    kind: type[T]
    new: Callable[[], T]  # stands for the file while there is none
    holds: str  # what the user must add again after deleting it

    def read(self) -> T:
        if not self.path.exists():
            return self.new()
        text = self.path.read_bytes().removeprefix(codecs.BOM_UTF8)  # which some editors add
        try:
            return msgspec.json.decode(text, type=self.kind)
        except ValueError as error:
            raise SpkdError(
                f"{self.path} is damaged, or from a newer spkd ({error}): restore it, or delete "
                f"it and add the {self.holds} again"
            ) from None

    @contextmanager
    def editing(self) -> Iterator[T]:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        lock_path = self.path.with_suffix(".lock")
        lock_path.touch(0o600)
        with lock_path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (content := self.read())
            with replacing(self.path) as file:
                file.write(msgspec.json.format(msgspec.json.encode(content)))
