"""The one path by which voices are written, whether a command or the daemon asks."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from spkd.dsp.survey import survey
from spkd.settings import Settings
from spkd.tracking import Recogniser
from spkd.voices.checks import MIN_VOICE_S, review
from spkd.voices.database import verify
from spkd.voices.names import clean_name, name_key
from spkd.voices.recogniser import Progress, load_recogniser
from spkd.voices.records import (
    MAX_ADDITION_S,
    MAX_RECORDINGS,
    MAX_VOICE_S,
    Addition,
    Enrolment,
    Recording,
    Speaker,
    total_s,
)
from spkd.voices.store import Store, open_store, store_path
from spkd_client.errors import SpkdError


class Roster:
    """The voices of one home, for the length of a command. Each change is whole or absent."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.has_changed = False
        self._verified = False
        self._judge: Recogniser | None = None
        self._changes_unjudged = 0

    def speakers(self) -> list[Speaker]:
        with open_store(self._settings.home) as store:
            return list(store.speakers().values())

    def speaker(self, name: str) -> Speaker:
        with open_store(self._settings.home) as store:
            return store.speaker(name)

    def addition(self, name: str, index: int) -> Addition:
        """One of a speaker's additions, counted from 0 and the oldest."""
        with open_store(self._settings.home) as store:
            if not 0 <= index < store.speaker(name).additions:
                raise SpkdError(f"{name} has no addition {index}; list the speakers again")
            return store.addition(store.addition_ids(name)[index])

    def recogniser(self, progress: Progress | None = None) -> Recogniser:
        self._judge = load_recogniser(self._settings, progress)
        self._changes_unjudged = 0
        return self._judge

    def enroll(self, name: str, recordings: list[Recording]) -> Enrolment:
        """Add a speaker, or more audio to one. Audio that they have already is passed over."""
        name = clean_name(name)
        if not recordings:
            raise SpkdError(f"there is no audio of {name}; give at least one recording")
        _check_size(name, recordings)
        self._verify()
        with open_store(self._settings.home) as store:
            earlier, recordings = store.find(name), store.unseen(name, recordings)
        if earlier and not recordings:
            return Enrolment(earlier.name, 0.0, earlier.speech_s, [])
        verdict = review(recordings, earlier, self._recent_recogniser())
        with self._writing() as store:
            added_s = _add(store, name, Addition(int(time.time()), verdict.usable))
            speaker = store.speaker(name)
        return Enrolment(speaker.name, added_s, speaker.speech_s, verdict.advice)

    def restore(self, additions: Iterable[tuple[str, Addition]]) -> float:
        """Add exported audio under its speakers' names, and return the seconds of new speech."""
        added_s = 0.0
        with self._writing() as store:
            for name, addition in additions:
                name = clean_name(name)
                _check_size(name, addition.recordings)
                added_s += _add(store, name, addition)
                # Half, since the release that enrolled it may have measured speech differently.
                if store.speaker(name).speech_s < MIN_VOICE_S / 2:
                    raise SpkdError(f"the audio of {name} has too little speech; export it again")
        return added_s

    def undo(self, name: str) -> Speaker:
        """Remove the last addition and return what is left. With the only one goes the speaker."""
        self.speaker(name)
        with self._writing() as store:
            speaker = store.speaker(name)
            if speaker.additions == 1:
                store.remove_speaker(name)
                return Speaker(speaker.name, 0.0, 0, 0)
            store.remove_addition(store.addition_ids(name)[-1])
            return store.speaker(name)

    def rename(self, name: str, new_name: str) -> Speaker:
        new_name = clean_name(new_name)
        self.speaker(name)
        with self._writing() as store:
            if name_key(new_name) != name_key(name) and (taken := store.find(new_name)):
                raise SpkdError(f'"{taken.name}" is enrolled already; choose another name')
            store.rename(store.speaker(name).name, new_name)
            return store.speaker(new_name)

    def forget(self, name: str) -> None:
        self.speaker(name)  # A mistaken name must not create a store.
        with self._writing() as store:
            store.remove_speaker(name)

    @contextmanager
    def _writing(self) -> Iterator[Store]:
        self._verify()
        with open_store(self._settings.home, write=True) as store:
            yield store
            self.has_changed = True
        self._changes_unjudged += 1

    def _verify(self) -> None:
        if not self._verified:
            verify(store_path(self._settings.home))
            self._verified = True

    def _recent_recogniser(self) -> Recogniser:
        """For advice. It may lag a large roster by 2%, so that a folder takes linear time."""
        if self._judge and self._changes_unjudged <= len(self._judge.names) // 50:
            return self._judge
        return self.recogniser()


def _check_size(name: str, recordings: list[Recording]) -> None:
    if total_s(recordings) > MAX_ADDITION_S + 1 or len(recordings) > MAX_RECORDINGS:
        raise SpkdError(
            f"too much audio of {name} at once; give at most {MAX_ADDITION_S // 60} minutes "
            f"in {MAX_RECORDINGS} recordings"
        )


def _add(store: Store, name: str, addition: Addition) -> float:
    recordings = store.unseen(name, addition.recordings)
    if not recordings:
        return 0.0
    if store.stored_s(name) + total_s(recordings) > MAX_VOICE_S:
        raise SpkdError(
            f"{name} would have more than {MAX_VOICE_S // 60} minutes of audio, the most that is "
            "kept; undo an addition, or forget them and enroll less"
        )
    speech_s = sum(survey(recording.samples()).speech_s for recording in recordings)
    store.add(name, Addition(addition.time, recordings), speech_s)
    return speech_s
