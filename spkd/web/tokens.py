"""The API's tokens. Only their hashes are stored."""

import hashlib
import secrets
import time
from functools import cached_property
from typing import Literal

import msgspec

from spkd.json_file import JsonFile
from spkd.patterns import Patterns, check_pattern
from spkd_client.errors import SpkdError
from spkd_client.home import Home
from spkd_client.wire import Refusal, check_stream_name

Scope = Literal["send", "listen", "manage"]


class Token(msgspec.Struct, frozen=True, dict=True):
    name: str
    scopes: list[Scope]
    streams: list[str]  # the names and patterns under which it may send, and to which it may listen
    added: int  # Unix seconds

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.of(self.streams)

    def require(self, scope: Scope) -> None:
        if scope not in self.scopes:
            option = "with --manage" if scope == "manage" else "without --only"
            raise Refusal("forbidden", f"this token may not {scope}: make one {option}")

    def require_stream(self, stream: str) -> None:
        if check_stream_name(stream) not in self.patterns:
            allowed = ", ".join(f'"{each}"' for each in self.streams)
            raise Refusal("forbidden", f"this token is only for the streams {allowed}", stream)


class _Stored(msgspec.Struct):
    version: Literal[1]
    tokens: dict[str, Token]  # by digest


class TokenStore:
    """The tokens file of one home."""

    def __init__(self, home: Home) -> None:
        self._file = JsonFile(home.data / "tokens.json", _Stored, lambda: _Stored(1, {}), "tokens")

    def by_digest(self) -> dict[str, Token]:
        return self._file.read().tokens

    def tokens(self) -> list[Token]:
        return list(self.by_digest().values())

    def add(self, name: str, scopes: list[Scope], streams: list[str]) -> str:
        """Return the secret, which cannot be found again. No `streams` means all."""
        token = Token(name, scopes, [*map(check_pattern, streams)] or ["*"], int(time.time()))
        check_stream_name(name)
        if "manage" in scopes and (streams or not {"send", "listen"} <= set(scopes)):
            raise SpkdError("a token that manages reaches every stream, so it cannot be limited")
        with self._file.editing() as stored:
            if any(other.name == name for other in stored.tokens.values()):
                raise SpkdError(f'the token "{name}" exists: revoke it, or choose another name')
            stored.tokens[digest(secret := new_secret())] = token
        return secret

    def revoke(self, name: str) -> None:
        if name not in [token.name for token in self.tokens()]:
            raise SpkdError(f'there is no token "{name}": see `spkd token list`')
        with self._file.editing() as stored:
            stored.tokens = {key: each for key, each in stored.tokens.items() if each.name != name}


def new_secret() -> str:
    """The prefix shows what it is to someone who finds it in a file."""
    return f"spkd_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    """A secret is too random to be guessed, so its hash needs no salt and need not be slow."""
    return hashlib.sha256(secret.encode()).hexdigest()
