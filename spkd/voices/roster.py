"""Every change to the enrolled voices, whether a command or the daemon asks for it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from spkd.dsp.survey import survey
from spkd.settings import Settings
from spkd.tracking import Recogniser
from spkd.voices.checks import MIN_VOICE_S, review
from spkd.voices.database import verify
from spkd.voices.names import clean_name, name_key
from spkd.voices.reconcile import planned, reconcile
from spkd.voices.records import (
    MAX_ADDITION_S,
    MAX_RECORDINGS,
    MAX_VOICE_S,
    Addition,
    Enrolment,
    ImportPlan,
    Inventory,
    Profile,
    Recording,
    Speaker,
    total_s,
)
from spkd.voices.store import Store, open_store, store_path
from spkd.voices.voiceprints import Progress, load_recogniser
from spkd_client.errors import SpkdError
from spkd_client.home import Home


class Roster:
    """The voices of one home, for the length of a command. Each change is atomic.

    A change that is given an `expected_id` is refused if the name now stands for something else.
    """

    def __init__(self, home: Home, settings: Callable[[], Settings]) -> None:
        """Only `enroll` and `recogniser` ask for the settings, so bad ones block nothing else."""
        self._home = home
        self._settings = settings
        self.has_changed = False
        self._verified = False
        self._recogniser: Recogniser | None = None
        self._changes_since_loading = 0

    def speakers(self) -> list[Speaker]:
        with open_store(self._home) as store:
            return store.speakers()

    def speaker(self, name: str) -> Speaker:
        with open_store(self._home) as store:
            return store.speaker(name)

    def addition(self, name: str, index: int) -> Addition:
        """One of a speaker's additions, counted from 0 and the oldest."""
        with open_store(self._home) as store:
            if not 0 <= index < store.speaker(name).additions:
                raise SpkdError(f"{name} has no addition {index}; list the speakers again")
            return store.addition(store.addition_ids(name)[index])

    def recogniser(self, progress: Progress | None = None, only: str | None = None) -> Recogniser:
        if only is not None:
            return load_recogniser(self._settings(), progress, only=only)
        self._recogniser = load_recogniser(self._settings(), progress)
        self._changes_since_loading = 0
        return self._recogniser

    def enroll(
        self,
        name: str,
        recordings: list[Recording],
        expected_id: str | None = None,
        before_commit: Callable[[], object] = lambda: None,
    ) -> Enrolment:
        """Add a speaker, or more audio to one. Audio that they have already is skipped.

        An empty `expected_id` expects that nobody has the name yet. If `before_commit` raises,
        nothing is stored.
        """
        name = clean_name(name)
        if not recordings:
            raise SpkdError(f"there is no audio of {name}; give at least one recording")
        _check_size(name, recordings)
        self._verify()
        with open_store(self._home) as store:
            _check_speaker(store, name, expected_id)
            earlier, recordings = store.find(name), store.unseen(name, recordings)
        if earlier and not recordings:
            return Enrolment(earlier.name, 0.0, earlier.speech_s, [], earlier.id, None)
        reviewed = review(recordings, earlier, self._recent_recogniser())
        with self._writing() as store:
            _check_speaker(store, name, expected_id)
            _check_unowned(store, store.unseen(name, reviewed.usable))
            added_s = _add(store, Profile(name), Addition(int(time.time()), reviewed.usable))
            now = store.speaker(name)
            before_commit()
        addition = now.last_addition if added_s else None
        return Enrolment(now.name, added_s, now.speech_s, reviewed.advice, now.id, addition)

    def import_voices(
        self,
        inventories: list[Inventory],
        additions: Iterable[tuple[Profile, Addition]],
        mirror: bool,
    ) -> ImportPlan:
        """`reconcile` and then `restore`, in one transaction."""
        with self._writing() as store:
            plan = reconcile(store, inventories, mirror)
            for profile, addition in planned(plan, inventories, additions):
                _restore(store, profile, addition)
        return plan

    def reconcile(self, inventories: list[Inventory], mirror: bool) -> ImportPlan:
        with self._writing() as store:
            return reconcile(store, inventories, mirror)

    def restore(self, name: str, addition: Addition, profile: Profile | None = None) -> float:
        """Add exported audio that nobody has yet, and return the seconds of new speech."""
        with self._writing() as store:
            return _restore(store, replace(profile or Profile(name), name=name), addition)

    def undo(self, name: str, expected_id: str | None = None) -> Speaker:
        """Remove the last addition and return what is left. With the only one goes the speaker.

        `expected_id` is that of the addition.
        """
        self.speaker(name)
        with self._writing() as store:
            speaker = store.speaker(name)
            if expected_id not in (None, speaker.last_addition):
                raise SpkdError(
                    f"that is no longer the last audio added to {speaker.name}, "
                    "so nothing was undone"
                )
            if speaker.additions == 1:
                store.remove_speaker(name)
                return replace(speaker, speech_s=0.0, additions=0, updated=0, last_addition=None)
            store.remove_addition(store.addition_ids(name)[-1])
            return store.speaker(name)

    def rename(self, name: str, new_name: str, expected_id: str | None = None) -> Speaker:
        new_name = clean_name(new_name)
        self.speaker(name)
        with self._writing() as store:
            _check_speaker(store, name, expected_id)
            if name_key(new_name) != name_key(name) and (taken := store.find(new_name)):
                raise SpkdError(f'"{taken.name}" is enrolled already; choose another name')
            former = store.speaker(name).profile()
            store.update_profiles([replace(former, name=new_name, revision=former.revision + 1)])
            return store.speaker(new_name)

    def forget(self, name: str, expected_id: str | None = None) -> None:
        self.speaker(name)  # A mistaken name must not create a store.
        with self._writing() as store:
            _check_speaker(store, name, expected_id)
            store.remove_speaker(name)

    @contextmanager
    def _writing(self) -> Iterator[Store]:
        self._verify()
        with open_store(self._home, write=True) as store:
            yield store
            self.has_changed = True
        self._changes_since_loading += 1

    def _verify(self) -> None:
        if not self._verified:
            verify(store_path(self._home))
            self._verified = True

    def _recent_recogniser(self) -> Recogniser:
        """The recogniser for advice on new audio, reused until 2% of the speakers have changed.

        Loading it for every speaker would make enrolling a large folder take quadratic time.
        """
        if self._recogniser and self._changes_since_loading <= len(self._recogniser.names) // 50:
            return self._recogniser
        return self.recogniser()


def _check_size(name: str, recordings: list[Recording]) -> None:
    if total_s(recordings) > MAX_ADDITION_S + 1 or len(recordings) > MAX_RECORDINGS:
        raise SpkdError(
            f"too much audio of {name} at once; give at most {MAX_ADDITION_S // 60} minutes "
            f"in {MAX_RECORDINGS} recordings"
        )


def _check_speaker(store: Store, name: str, expected_id: str | None) -> None:
    found = store.find(name)
    if expected_id in (None, found.id if found else ""):
        return
    if not expected_id:
        raise SpkdError(f'"{name}" is enrolled already; choose another name')
    raise SpkdError(f'"{name}" is no longer the same speaker, so nothing was changed')


def _check_unowned(store: Store, recordings: list[Recording]) -> None:
    """Two voices made from one recording are so alike that neither would be named."""
    for recording in recordings:
        if owners := store.owners(recording.digest()):
            raise SpkdError(
                f"{recording.source}: this is enrolled as {min(owners)} already; leave it out, "
                "or if that name is wrong, rename the speaker or undo that addition"
            )


def _restore(store: Store, profile: Profile, addition: Addition) -> float:
    name = clean_name(profile.name)
    _check_size(name, addition.recordings)
    unowned = [r for r in addition.recordings if not store.owners(r.digest())]
    added_s = _add(store, replace(profile, name=name), replace(addition, recordings=unowned))
    # Half the minimum, since the release that enrolled it may have measured speech differently.
    if unowned and store.speaker(name).speech_s < MIN_VOICE_S / 2:
        raise SpkdError(f"the audio of {name} has too little speech; export it again")
    return added_s


def _add(store: Store, profile: Profile, addition: Addition) -> float:
    name = profile.name
    recordings = store.unseen(name, addition.recordings)
    if not recordings:
        return 0.0
    if store.stored_s(name) + total_s(recordings) > MAX_VOICE_S:
        raise SpkdError(
            f"{name} would have more than {MAX_VOICE_S // 60} minutes of audio, the most that is "
            "kept; undo an addition, or forget them and enroll less"
        )
    speech_s = sum(survey(recording.samples()).speech_s for recording in recordings)
    store.add(profile, replace(addition, recordings=recordings), speech_s)
    return speech_s
