"""spkd inside another program. The commands are thin layers over this."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soxr
from numpy.typing import NDArray

from spkd.dsp import RATE
from spkd.offline.batch import FileBatch
from spkd.offline.verification import Verification
from spkd.settings import Settings, check_options, load_settings
from spkd.tracking import Answer, Pipeline, Recogniser
from spkd.voices.archive import read_archive, write_archive
from spkd.voices.database import StoreError
from spkd.voices.files import gather, speaker_folders
from spkd.voices.reconcile import inventories_of
from spkd.voices.records import MAX_ADDITION_S, Enrolment, Recording, Speaker
from spkd.voices.remote import RemoteRoster
from spkd.voices.roster import Roster
from spkd.voices.voiceprints import Progress
from spkd_client import limits
from spkd_client.audiofile import STDIN
from spkd_client.control import Control
from spkd_client.errors import SpkdError
from spkd_client.home import Home
from spkd_client.messages import Fields

if TYPE_CHECKING:  # These take a while to import, and most commands need neither.
    from spkd.diarize.diarizer import Diarizer
    from spkd.diarize.result import Diarization

__all__ = [
    "Answer",
    "Enrolment",
    "Pipeline",
    "Recogniser",
    "Speaker",
    "SpkdError",
    "Verification",
    "Voices",
]

StrPath = str | os.PathLike[str]


class Voices:
    """The enrolled voices of one home. Every change reaches its daemon, if one is running.

    `home` is a folder, as SPKD_HOME is; by default it is the one that the commands use.
    Keywords override settings: `Voices(engine="gmm", wrong_names=0.01)`.
    """

    def __init__(self, home: StrPath | None = None, **settings: Any) -> None:
        self.home = Home.find() if home is None else Home.at(home)
        # The system daemon's own user, as in `sudo -u spkd spkd model pull`, reaches its files.
        self.is_remote = self.home.foreign and self.home.runtime.stat().st_uid != os.geteuid()
        self._overrides = check_options(settings)

    @cached_property
    def settings(self) -> Settings:
        """Read at first need, so that a mistake in them cannot block `forget` or an export."""
        return load_settings(Home.own() if self.is_remote else self.home, **self._overrides)

    def speakers(self) -> list[Speaker]:
        """Everyone, in order of name."""
        return self.roster().speakers()

    def speaker(self, name: str) -> Speaker:
        """One speaker, found whatever the case or Unicode form of the name."""
        return self.roster().speaker(name)

    def enroll(self, name: str, *paths: StrPath, channel: int | None = None) -> Enrolment:
        """Add a speaker, or more audio to one, from files or folders of them."""
        with self._changing() as roster:
            return _enroll_files(roster, name, [Path(path) for path in paths], channel)

    def enroll_samples(
        self, name: str, samples: NDArray[np.floating], rate: int, source: str = "samples"
    ) -> Enrolment:
        """The same from mono samples in [-1, 1]. Advice refers to them as `source`."""
        if samples.ndim != 1 or samples.dtype.kind != "f":
            raise SpkdError("the samples are not mono floats; mix them down and scale to [-1, 1]")
        if not limits.MIN_RATE <= rate <= limits.MAX_RATE:
            raise SpkdError(
                f"{rate} Hz is not supported; use {limits.MIN_RATE} to {limits.MAX_RATE}"
            )
        recording = Recording.of(soxr.resample(samples.astype(np.float32), rate, RATE), source)
        with self._changing() as roster:
            return roster.enroll(name, [recording])

    def enroll_at(
        self,
        name: str,
        path: StrPath,
        time: float,
        *,
        speakers: int | None = None,
        channel: int | None = None,
        progress: Callable[[float, float], None] | None = None,
    ) -> Enrolment:
        """Add whoever talks `time` seconds into a recording, from what they surely say alone."""
        file = Path(path)
        if not file.is_file() and (file.exists() or file == STDIN):
            raise SpkdError(f"{file} has to be read twice, so give a file and not a pipe or folder")
        batch, diarizer = FileBatch([file], channel, progress), self.diarizer()
        chunks = diarizer.chunks(batch.sources(0), speakers)
        result = diarizer.diarize_chunks(chunks, "", speakers)
        samples, advice = diarizer.voice_at(chunks, result, batch.sources(0), time, MAX_ADDITION_S)
        with self._changing() as roster:
            enrolment = roster.enroll(name, [Recording.of(samples, file.name)])
        enrolment.advice.extend(advice)
        return enrolment

    def enroll_folder(
        self, folder: StrPath, channel: int | None = None, progress: Progress | None = None
    ) -> Iterator[tuple[Path, Enrolment | SpkdError]]:
        """Enroll each subfolder under its name as it is reached. A refusal stops only that one."""
        subfolders = speaker_folders(Path(folder))
        with self._changing() as roster:
            for done, subfolder in enumerate(subfolders):
                if progress:
                    progress(done, len(subfolders))
                try:
                    yield subfolder, _enroll_files(roster, subfolder.name, [subfolder], channel)
                except StoreError:
                    raise
                except SpkdError as error:
                    yield subfolder, error

    def undo(self, name: str, expected_id: str | None = None) -> Speaker:
        """Take back the last addition. What is left has no additions if it was the only one.

        With `expected_id`, it is refused unless that is the id of the last addition.
        """
        with self._changing() as roster:
            return roster.undo(name, expected_id)

    def rename(self, name: str, new_name: str, expected_id: str | None = None) -> Speaker:
        """With `expected_id`, it is refused unless that is the speaker's id."""
        with self._changing() as roster:
            return roster.rename(name, new_name, expected_id)

    def forget(self, name: str, expected_id: str | None = None) -> None:
        """Erase a speaker's name, audio and voiceprints. `expected_id` is as for `rename`."""
        with self._changing() as roster:
            roster.forget(name, expected_id)

    def export_archive(self, path: StrPath, *names: str) -> list[Speaker]:
        """Write the named speakers, or everyone, to a file, and return who is in it."""
        roster = self.roster()
        speakers = list(dict.fromkeys(map(roster.speaker, names))) or roster.speakers()
        additions = (
            (s.profile(), roster.addition(s.name, i)) for s in speakers for i in range(s.additions)
        )
        write_archive(Path(path), additions)
        return speakers

    def import_archive(
        self,
        path: StrPath,
        progress: Progress | None = None,
        *,
        mirror: bool = False,
        report: Callable[[str], object] = warnings.warn,
    ) -> list[Speaker]:
        """Add an exported file's audio to its speakers, follow its renames, and return those.

        `mirror` also erases whatever the file does not hold. `report` is told of audio that is
        left out because someone else has it.
        """
        # This reads to the end, so a fault shows before a remote daemon has stored a part.
        inventories = inventories_of(read_archive(Path(path)))
        with self._changing(progress) as roster:
            plan = roster.import_voices(inventories, read_archive(Path(path)), mirror)
        for note in plan.notes:
            report(note)
        enrolled = {speaker.name: speaker for speaker in roster.speakers()}
        return [enrolled[profile.name] for profile in plan.profiles if profile.name in enrolled]

    def recogniser(self, progress: Progress | None = None, only: str | None = None) -> Recogniser:
        """The voices as they are now, or `only` that one. `progress` counts rebuilt voiceprints."""
        return self.roster().recogniser(progress, only)

    def verify(self, name: str, *paths: StrPath, channel: int | None = None) -> list[Verification]:
        """Whether each file is this person. It is no lock: a recording of them passes too."""
        batch = FileBatch([Path(path) for path in paths], channel)
        return [result for _, result in batch.verify(self.recogniser(only=name))]

    def identify(self, *paths: StrPath, channel: int | None = None) -> list[Answer]:
        """Who speaks in each file."""
        batch = FileBatch([Path(path) for path in paths], channel)
        return [answer for _, answer in batch.identify(self.recogniser())]

    def label(self, *paths: StrPath, channel: int | None = None) -> Iterator[Fields]:
        """The events that the daemon would publish on hearing the files."""
        return FileBatch([Path(path) for path in paths], channel).label(self.recogniser())

    def diarize(
        self, *paths: StrPath, speakers: int | None = None, channel: int | None = None
    ) -> list[Diarization]:
        """Who spoke when in each whole file. `speakers` is their number, if it is known."""
        batch = FileBatch([Path(path) for path in paths], channel)
        return [result for _, result in batch.diarize(self.diarizer(), speakers)]

    def diarizer(self, progress: Progress | None = None) -> Diarizer:
        from spkd.diarize.diarizer import Diarizer
        from spkd.model_files.segmentation import open_segmentation

        path = self.settings.segmentation
        return Diarizer(self.recogniser(progress), open_segmentation(path) if path else None)

    def roster(self) -> Roster | RemoteRoster:
        kind = RemoteRoster if self.is_remote else Roster
        return kind(self.home, lambda: self.settings)

    @contextmanager
    def _changing(self, progress: Progress | None = None) -> Iterator[Roster | RemoteRoster]:
        roster = self.roster()
        try:
            yield roster
        finally:  # An interrupted folder has changed the store too.
            if isinstance(roster, Roster) and roster.has_changed:
                reload_daemon(self.home, progress, voices_only=True)


def reload_daemon(home: Home, progress: Progress | None = None, voices_only: bool = False) -> None:
    """Have the home's daemon, if one is running, take up a change that is already stored."""
    try:
        if home.is_served():
            Control(home).call(
                "reload",
                voices_only=voices_only,
                progress=lambda step: progress and progress(step["done"], step["total"]),
            )
    except SpkdError as error:
        raise SpkdError(
            f"the change is stored, but the daemon has not taken it up: {error}"
        ) from error


def _enroll_files(
    roster: Roster | RemoteRoster, name: str, paths: list[Path], channel: int | None
) -> Enrolment:
    recordings, notes = gather(paths, channel)
    enrolment = roster.enroll(name, recordings)
    enrolment.advice.extend(notes)
    return enrolment
