"""Judge new audio: refuse what would spoil a voice, and give advice on anything else."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.dsp.survey import Survey, survey
from spkd.tracking import Recogniser, has_two_voices
from spkd.voices.records import ENOUGH_SPEECH_S, Recording, Speaker
from spkd_client.errors import SpkdError

MIN_VOICE_S = 2.0  # of speech, with what is stored already
MIN_RECORDING_S = 0.2  # Less is a click, not a word.
SHORT_VOICE_S = ENOUGH_SPEECH_S / 2
_QUIET_DB = -48.0
_NOISY_DB = 12.0
# Speech spends about 0.2% of its time within a tenth of its peak; clipping piles it up there.
_CLIPPED_SHARE = 0.01
_COMPARED_S = 15  # of the new audio, against the enrolled voices


@dataclass(frozen=True, slots=True)
class Review:
    usable: list[Recording]
    advice: list[str]


def review(recordings: list[Recording], earlier: Speaker | None, recogniser: Recogniser) -> Review:
    """`earlier` is the speaker to whom the recordings would be added, unless they are new."""
    surveys = {recording: survey(recording.samples()) for recording in recordings}
    usable = {r: found for r, found in surveys.items() if found.speech_s >= MIN_RECORDING_S}
    added_s = sum(found.speech_s for found in usable.values())
    speech_s = added_s + (earlier.speech_s if earlier else 0)
    if not usable or speech_s < MIN_VOICE_S:
        raise SpkdError(
            f"{_sources(recordings)}: too little speech ({added_s:.1f} s); check that the "
            f"microphone is on, and record about {ENOUGH_SPEECH_S:.0f} s of talking"
        )
    audio = [recording.samples() for recording in usable]
    if has_two_voices(recogniser, audio):
        raise SpkdError(
            f"{_sources(list(usable))}: there are two voices; use audio of one person alone, "
            "or choose one with `spkd enroll NAME FILE --at TIME`"
        )

    advice = list(_on_sound(usable))
    if silent := [recording for recording in recordings if recording not in usable]:
        advice.append(f"{_sources(silent)}: no speech, so left out")
    if speech_s < SHORT_VOICE_S:
        advice.append(
            f"too short: {speech_s:.0f} s of speech in all; enroll more under the same name, "
            f"up to {ENOUGH_SPEECH_S:.0f} s or so"
        )
    advice += _on_likeness(audio, earlier, recogniser)
    return Review(list(usable), advice)


def _on_sound(surveys: dict[Recording, Survey]) -> Iterator[str]:
    faults = {
        "too quiet; move closer to the microphone or turn its gain up": [
            r for r, found in surveys.items() if found.level_db < _QUIET_DB
        ],
        "clipped; turn the microphone's gain down or move back": [
            r for r in surveys if _is_clipped(r.samples())
        ],
        "too noisy; turn off music and fans, or move closer to the microphone": [
            r for r, found in surveys.items() if found.snr_db < _NOISY_DB
        ],
    }
    return (f"{_sources(faulty)}: {fault}" for fault, faulty in faults.items() if faulty)


def _is_clipped(samples: Floats) -> bool:
    size = np.abs(samples)
    return bool(np.mean(size > 0.9 * np.quantile(size, 0.999)) > _CLIPPED_SHARE)


def _on_likeness(
    audio: list[Floats], earlier: Speaker | None, recogniser: Recogniser
) -> Iterator[str]:
    if not recogniser.names or not recogniser.calibration:
        return
    (answer,) = recogniser.identify([np.concatenate(audio)[: _COMPARED_S * RATE]])
    if earlier and answer.speaker == earlier.name:
        return
    if answer.speaker:
        yield (
            f"sounds like {answer.speaker}, who is enrolled; if that is who it is, undo this "
            "and enroll it under that name"
        )
    elif earlier and answer.state == "unknown":
        yield (
            f"does not sound like the earlier audio of {earlier.name}; a new room or microphone "
            "can cause that, but if it is someone else, undo this"
        )


def _sources(recordings: list[Recording]) -> str:
    names = [recording.source for recording in recordings]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
