"""What the HTTP API accepts, beyond the limits of the daemon's streams."""

from typing import NamedTuple


class JobLimits(NamedTuple):
    body_bytes: int
    audio_s: int
    waiting: int  # requests, with the one that is being worked on
    waiting_bytes: int  # their bodies together, which are held in memory
    answer_s: int  # from a request to its answer
    niceness: int  # how far the process gives way to live streams
    idle_s: int | None  # The process stops after this long without work. None keeps it ready.


# A voice needs seconds. This is 10 minutes of 48 kHz mono WAV.
CLIPS = JobLimits(
    64 * 2**20, 600, waiting=64, waiting_bytes=128 * 2**20, answer_s=300, niceness=5, idle_s=None
)
# To diarize. This is four hours of 128 kbit/s, or two of 16 kHz mono WAV.
RECORDINGS = JobLimits(
    256 * 2**20,
    4 * 3600,
    waiting=8,
    waiting_bytes=512 * 2**20,
    answer_s=3600,
    niceness=19,
    idle_s=300,
)

# A connection that has made no request for this long is closed.
REQUEST_WAIT_S = 10
# A body that stops coming must not keep its place among the waiting.
BODY_STALL_S = 15
MAX_JSON_BYTES = 2**14
# Each costs the daemon a write for every event.
MAX_LISTENERS = 256
# For a WebSocket or a listener that reads too slowly; later ones are lost.
MAX_UNSENT_EVENTS = 8192
MAX_PAGES = 64
