"""Synthetic speech in three voices, for the demo and for tests."""

from pathlib import Path

VOICES = ("Linda", "John", "Cori")

_CLIPS = Path(__file__).with_name("clips")


def enrolment(voice: str) -> Path:
    """About 20 s of the voice, sharing no sentence with `sentences`."""
    return _CLIPS / f"{voice.lower()}-enrolment.opus"


def sentences(voice: str) -> list[Path]:
    """The voice's six lines in a conversation, a few seconds each."""
    return sorted(_CLIPS.glob(f"{voice.lower()}-[0-9].opus"))
