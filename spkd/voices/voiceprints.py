"""Make a recogniser from the settings and the store, building the voiceprints that it lacks."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spkd.dsp import Floats
from spkd.engines import Engine
from spkd.model_files.loading import engine_for, find_calibration
from spkd.settings import Settings, upgrade_model_link
from spkd.tracking import Recogniser, Voice
from spkd.voices.database import UnwritableError
from spkd.voices.records import Speaker
from spkd.voices.store import open_store
from spkd_client.home import Home

Progress = Callable[[int, int], None]  # done, total


def load_recogniser(
    settings: Settings,
    progress: Progress | None = None,
    engine: Engine | None = None,
    only: str | None = None,
) -> Recogniser:
    """Everyone who is enrolled now, or `only` one. `progress` counts the voiceprints to build.

    An `engine` that is loaded already is used in place of the model's file.
    """
    upgrade_model_link(settings.home)
    engine = engine or engine_for(settings)
    with open_store(settings.home) as store:
        speakers = store.speakers() if only is None else [store.speaker(only)]
        voiceprints = store.voiceprints(engine.identity)
    missing = [speaker for speaker in speakers if speaker.id not in voiceprints]
    for done, speaker in enumerate(missing):
        if progress:
            progress(done, len(missing))
        voiceprint = _build_voiceprint(settings.home, engine, speaker)
        if voiceprint is None:
            return load_recogniser(settings, progress, engine, only)
        voiceprints[speaker.id] = voiceprint
    return recogniser_of(_voices(speakers, voiceprints), settings, engine)


def without_the_forgotten(former: Recogniser, settings: Settings) -> Recogniser | None:
    """`former` without the speakers who were forgotten, or None if there are none.

    It loads no model and builds nothing, so it works when `load_recogniser` fails.
    """
    with open_store(settings.home) as store:
        speakers = store.speakers()
        voiceprints = store.voiceprints(former.engine.identity)
    if {speaker.name for speaker in speakers}.issuperset(former.names):
        return None
    ready = [speaker for speaker in speakers if speaker.id in voiceprints]
    return Recogniser(
        former.engine, former.calibration, _voices(ready, voiceprints), settings.wrong_names
    )


def recogniser_of(
    voices: list[Voice], settings: Settings, engine: Engine | None = None
) -> Recogniser:
    engine = engine or engine_for(settings)
    calibration = find_calibration(engine, calibrations_folder(settings.home))
    return Recogniser(engine, calibration, voices, wrong_names=settings.wrong_names)


def calibrations_folder(home: Home) -> Path:
    return home.data / "calibrations"


def _voices(speakers: list[Speaker], voiceprints: dict[str, Floats]) -> list[Voice]:
    return [Voice(s.name, voiceprints[s.id], s.speech_s) for s in speakers]


def _build_voiceprint(home: Home, engine: Engine, speaker: Speaker) -> Floats | None:
    """None if another command has changed the speaker meanwhile."""
    with open_store(home) as store:
        if store.find(speaker.name) != speaker:
            return None
        audio = store.audio(speaker.name)
    voiceprint = engine.voiceprint(audio)
    # On a full or read-only disk the voiceprint is still used, though it is not cached.
    with suppress(UnwritableError), open_store(home, write=True) as store:
        store.keep_voiceprint(speaker, engine.identity, voiceprint)
    return voiceprint
