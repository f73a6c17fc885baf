"""The one file that pairs a node with a daemon."""

import os
from pathlib import Path
from typing import Annotated

import msgspec

from spkd_client.errors import SpkdError

# A Curve25519 key in ZeroMQ's Z85 text form.
Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]

_MAX_FILE_BYTES = 2**20


class Credentials(msgspec.Struct, frozen=True):
    name: str
    audio: str  # the daemon's endpoints
    events: str
    server_key: Key
    public_key: Key
    secret_key: Key
    streams: list[str]  # what it may send; the daemon holds the record that counts
    listen: bool

    def __repr__(self) -> str:
        return f"Credentials(name={self.name!r}, audio={self.audio!r})"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Credentials":
        try:
            with Path(path).open("rb") as file:
                text = file.read(_MAX_FILE_BYTES).decode("utf-8-sig")
            return msgspec.json.decode(text, type=cls)
        except OSError as error:
            problem = f"cannot read {path} ({error.strerror})"
        except (ValueError, RecursionError) as error:
            problem = f"{path} is not a credentials file ({error})"
        raise SpkdError(f"{problem}: copy the file that `spkd node add` wrote")

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"
