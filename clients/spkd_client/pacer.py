"""Hold a live source to real time."""

# A playlist hands over whole segments at once. The daemon takes a little more than this.
_MAX_LEAD_S = 2.0
_MAX_DRIFT = 0.01  # between the source's clock and ours
_JITTER_S = 0.1  # A timestamp that is less late than this marks no gap.
_MAX_GAP_S = 5.0  # A longer jump in the timestamps is a clock that was set.


class Pacer:
    """Places each frame by its timestamp, and compares the audio so far with the local clock."""

    def __init__(self, now: float) -> None:
        self._now = now
        self._lead_s = 0.0  # of the audio over the local clock
        self._next_timestamp = 0.0
        self._has_begun = False

    @property
    def early_s(self) -> float:
        """How long the last frame must wait."""
        return max(0, self._lead_s - _MAX_LEAD_S)

    @property
    def late_s(self) -> float:
        """How long the last frame was held up."""
        return max(0, -self._lead_s)

    def add(self, now: float, timestamp: float | None, duration_s: float) -> float:
        """Take a frame that has just arrived, and return the seconds that were lost before it."""
        gap_s = 0.0 if timestamp is None else timestamp - self._next_timestamp
        if not self._has_begun or abs(gap_s) > _MAX_GAP_S:
            self._next_timestamp += gap_s
            self._has_begun, gap_s = True, 0.0
        gap_s = gap_s if gap_s > _JITTER_S else 0.0
        self._next_timestamp += gap_s + duration_s

        self._lead_s += duration_s - (now - self._now)
        self._now = now
        # A gap explains lateness but earns no lead, or wrong timestamps could build up a delay.
        self._lead_s += min(gap_s, self.late_s)
        drift_s = _MAX_DRIFT * duration_s
        self._lead_s -= max(-drift_s, min(self._lead_s, drift_s))
        return gap_s
