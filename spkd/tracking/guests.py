"""Labels for the strangers among a run's speakers, and their audio. Both end with the stream."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from spkd.dsp import BLOCK, RATE, Floats
from spkd.tracking.smoother import Span
from spkd.tracking.speakers import VOICE_BLOCKS, Cluster
from spkd_client.messages import State

_KEPT_BLOCKS = 30 * RATE // BLOCK  # of one guest
_ALL_BLOCKS = 10_000  # of all streams together: 32 MB
_SURE = 0.9  # of whose a turn is, for it to get a new label early or to add to a guest's audio


@dataclass(slots=True, eq=False)
class Guest:
    label: str
    samples: list[Floats] = field(default_factory=list)  # blocks, from finished turns


class Guests:
    """`count` labels have been given in this run before."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._of_cluster: dict[Cluster, Guest] = {}  # the last heard last
        # A first turn has no cluster until it is final, so its guest goes by a frame within it.
        self._at_frame: dict[int, Guest] = {}

    def __iter__(self) -> Iterator[Guest]:
        return iter([*self._of_cluster.values(), *self._at_frame.values()])

    def label(self, cluster: Cluster | None, span: Span | None, chance: float) -> str | None:
        """For a stranger's turn that is under way. `cluster`, of that chance, is None if new."""
        guest = self._of_cluster.get(cluster) if cluster else None
        if span and not (guest := guest or self.within(span)) and _earns_label(span.blocks, chance):
            guest = self._at_frame[(span.start + span.end) // 2] = self._new()
        return guest.label if guest else None

    def settle(self, cluster: Cluster, span: Span, state: State, chance: float) -> str | None:
        """For a final turn. `chance` is that it is this speaker's."""
        is_stranger, early = state == "unknown", None if state == "known" else self.within(span)
        guest = self._of_cluster.pop(cluster, None) or early
        self._at_frame = {frame: own for frame, own in self._at_frame.items() if frame > span.end}
        if not guest and is_stranger and _earns_label(cluster.blocks, chance):
            guest = self._new()
        if not guest:
            return None
        self._of_cluster[cluster] = guest
        if is_stranger and (chance > _SURE or not guest.samples):
            guest.samples += samples_of(span)[: _KEPT_BLOCKS - len(guest.samples)]
        return guest.label if is_stranger else None

    def within(self, span: Span) -> Guest | None:
        return next((g for at, g in self._at_frame.items() if span.start <= at <= span.end), None)

    def keep_only(self, clusters: Iterable[Cluster], newcomers: bool = True) -> None:
        """The others are enrolled by now, or have made room."""
        kept = set(clusters)
        self._of_cluster = {key: own for key, own in self._of_cluster.items() if key in kept}
        if not newcomers:
            self._at_frame.clear()

    def _new(self) -> Guest:
        self.count += 1
        return Guest(f"guest-{self.count}")


def _earns_label(blocks: int, chance: float) -> bool:
    """Two people who overlap can pass for a third, so doubt needs twice the speech."""
    return blocks >= VOICE_BLOCKS * (1 if chance > _SURE else 2)


def samples_of(span: Span) -> list[Floats]:
    return [block for segment in span.segments for block in segment.samples]


def limit_memory(streams: Sequence[Guests]) -> None:
    """At the cost of the guests who have been quiet longest."""
    by_age = [(age, guest) for own in streams for age, guest in enumerate([*own][::-1])]
    left = _ALL_BLOCKS
    for _, guest in sorted(by_age, key=lambda pair: pair[0]):
        del guest.samples[left:]
        left -= len(guest.samples)
