"""The roster of a daemon whose files belong to another user, as the system unit's do."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from spkd.model_files.loading import engine_for
from spkd.settings import Settings
from spkd.tracking import Recogniser, Voice
from spkd.voices.reconcile import planned
from spkd.voices.records import (
    Addition,
    Enrolment,
    ImportPlan,
    Inventory,
    Profile,
    Recording,
    Speaker,
)
from spkd.voices.voiceprints import Progress, recogniser_of
from spkd_client.control import Control
from spkd_client.home import Home

T = TypeVar("T")


class RemoteRoster:
    """Roster's methods, each of which the daemon runs on its own Roster before it reloads."""

    def __init__(self, home: Home, settings: Callable[[], Settings]) -> None:
        """`settings` are this user's own, since the daemon's model is out of reach too."""
        self._control = Control(home)
        self._settings = settings

    def speakers(self) -> list[Speaker]:
        return self._call(list[Speaker], "speakers")

    def speaker(self, name: str) -> Speaker:
        return self._call(Speaker, "speaker", name=name)

    def addition(self, name: str, index: int) -> Addition:
        return self._call(Addition, "addition", name=name, index=index)

    def recogniser(self, progress: Progress | None = None, only: str | None = None) -> Recogniser:
        """Built in memory, so that no copy of a voice is left when it is forgotten."""
        settings = self._settings()
        speakers = self.speakers() if only is None else [self.speaker(only)]
        engine, voices = engine_for(settings), list[Voice]()
        for speaker in speakers:
            if progress:
                progress(len(voices), len(speakers))
            additions = (self.addition(speaker.name, i) for i in range(speaker.additions))
            audio = [r.samples() for addition in additions for r in addition.recordings]
            voices.append(Voice(speaker.name, engine.voiceprint(audio), speaker.speech_s))
        return recogniser_of(voices, settings)

    def enroll(self, name: str, recordings: list[Recording]) -> Enrolment:
        return self._call(Enrolment, "enroll", name=name, recordings=recordings)

    def import_voices(
        self,
        inventories: list[Inventory],
        additions: Iterable[tuple[Profile, Addition]],
        mirror: bool,
    ) -> ImportPlan:
        """One request for each addition, since an archive can be far larger than a request."""
        plan = self._call(ImportPlan, "reconcile", inventories=inventories, mirror=mirror)
        for profile, addition in planned(plan, inventories, additions):
            self._call(float, "restore", name=profile.name, addition=addition, profile=profile)
        return plan

    def undo(self, name: str, expected_id: str | None = None) -> Speaker:
        return self._call(Speaker, "undo", name=name, expected_id=expected_id)

    def rename(self, name: str, new_name: str, expected_id: str | None = None) -> Speaker:
        return self._call(Speaker, "rename", name=name, new_name=new_name, expected_id=expected_id)

    def forget(self, name: str, expected_id: str | None = None) -> None:
        self._call(object, "forget", name=name, expected_id=expected_id)

    def _call(self, result: type[T], method: str, **params: Any) -> T:
        return msgspec.convert(self._control.call(method, **params), result)
