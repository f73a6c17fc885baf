"""The streams that a key or a token is limited to: names, and prefixes such as `call-*`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from spkd_client.errors import SpkdError
from spkd_client.messages import Fields
from spkd_client.wire import check_stream_name


def check_pattern(pattern: str) -> str:
    """Only a prefix can be matched, since ZeroMQ's subscriptions are prefixes."""
    if "*" in check_stream_name(pattern)[:-1]:
        raise SpkdError(f"{pattern!r} is not a pattern: put * only at the end, as in 'call-*'")
    return pattern


@dataclass(frozen=True, slots=True)
class Patterns:
    names: frozenset[str]
    prefixes: tuple[str, ...] = ()

    @classmethod
    def of(cls, patterns: Iterable[str]) -> Self:
        given = frozenset(patterns)
        wild = sorted(pattern for pattern in given if pattern.endswith("*"))
        return cls(given.difference(wild), tuple(pattern[:-1] for pattern in wild))

    def __contains__(self, stream: str) -> bool:
        return stream in self.names or stream.startswith(self.prefixes)

    def shared_with(self, other: Self) -> Iterator[str]:
        """The names and patterns that both match."""
        for one, another in ((self, other), (other, self)):
            yield from (name for name in one.names if name in another)
            yield from (f"{each}*" for each in one.prefixes if each.startswith(another.prefixes))

    def view(self, event: Fields) -> Fields | None:
        """As much of an event as someone with this limit may see."""
        if event["type"] == "status":
            return event | {"streams": [name for name in event["streams"] if name in self]}
        return event if event["stream"] in self else None
