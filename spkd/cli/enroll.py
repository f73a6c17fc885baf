"""`spkd enroll`"""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkd.cli.model import pull
from spkd.cli.options import FOLDER, complete_name, open_voices, ready_recogniser, speakers_option
from spkd.cli.progress import progress_bar
from spkd_client.cli.options import channel_option, mic_option
from spkd_client.cli.program import examples, remark, say
from spkd_client.errors import SpkdError

if TYPE_CHECKING:
    from spkd.api import Enrolment, Voices

_THE_MODEL = "a 28 MB model that knows people far better on other days, rooms and microphones"


def _seconds(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> float | None:
    """A time as a player or a subtitle file shows it."""
    if text is None:
        return None
    if not re.fullmatch(r"\d{1,9}(:[0-5]?\d){0,2}([.,]\d+)?", text := text.strip()):
        raise click.BadParameter("write seconds, as in 83, or a time, as in 1:23 or 1:02:03.5")
    parts = reversed(text.replace(",", ".").split(":"))
    return float(sum(float(part) * 60**place for place, part in enumerate(parts)))


@click.command(
    epilog=examples(
        "spkd enroll Ada --mic               talk until there is enough",
        "spkd enroll Ada --stream kitchen    through the node that will hear her",
        "spkd enroll Ada --stream kitchen --guest guest-1",
        "spkd enroll Ada memo.m4a call.wav",
        "spkd enroll Ada meeting.m4a --at 1:23",
        "spkd enroll --folder people         people/Ada/*, people/Grace/*, ...",
        "spkd speakers undo Ada              take the last addition back",
    )
)
@click.argument("name", required=False, shell_complete=complete_name)
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@mic_option
@click.option("--stream", metavar="STREAM", help="Record from a stream of the running daemon.")
@click.option("--guest", metavar="LABEL", help="Use what this guest of the stream has said so far.")
@click.option("--folder", type=FOLDER, help="Enroll each subfolder under its own name.")
@click.option(
    "--at",
    metavar="TIME",
    callback=_seconds,
    help="Of several people in the file, take the one who talks at this time, such as 83 or 1:23.",
)
@speakers_option
@channel_option
def enroll(
    name: str | None,
    files: tuple[Path, ...],
    mic: str | None,
    stream: str | None,
    guest: str | None,
    folder: Path | None,
    at: float | None,
    speakers: int | None,
    channel: int | None,
) -> None:
    """Add a speaker, or more audio to one.

    About 20 s of one person talking is enough. More, from other rooms and microphones, improves
    a voice. Too little speech, two voices or someone else's recording is refused; anything else
    gets advice.
    """
    if guest and not stream:
        raise click.UsageError("A guest belongs to a stream, so add --stream")
    if mic and name is None:  # In `--mic Ada`, the name was taken for the device's.
        raise click.UsageError("Give the name first: `spkd enroll NAME --mic`")
    if name and Path(name).suffix and os.path.isfile(name):  # noqa: PTH113 (Path's can raise)
        raise click.UsageError(f"{name} is a file; give the speaker's name before the files")
    if sum(map(bool, (files, mic, stream, folder))) != 1 or (name is None) == (folder is None):
        raise click.UsageError("Give NAME with one of FILES, --mic and --stream, or only --folder")
    if at is not None and len(files) != 1:
        raise click.UsageError("--at is a time in one recording, so give one file")
    if speakers and at is None:
        raise click.UsageError("--speakers is for a recording of several people, so add --at")
    if stream and channel:
        raise click.UsageError("A stream's channel is chosen by its node, with `push --channel`")

    from spkd.cli.recording import enroll_from_microphone, enroll_from_stream, enroll_guest
    from spkd.voices.names import clean_name

    name = None if name is None else clean_name(name)  # so that it fails before anyone talks
    recommends_model = _is_first_without_a_model(open_voices())
    if recommends_model and sys.stdin.isatty() and sys.stderr.isatty():
        recommends_model = not _offer_model()
    voices = open_voices(mic=mic)
    _build_voiceprints(voices)
    complete = True
    if name is None:
        assert folder
        complete = _enroll_folder(voices, folder, channel)
    elif mic:
        _report(enroll_from_microphone(voices, name, channel))
    elif stream and guest:
        _report(enroll_guest(voices, name, stream, guest))
    elif stream:
        _report(enroll_from_stream(voices, name, stream))
    elif at is not None:
        with progress_bar("Listening") as progress:
            enrolment = voices.enroll_at(
                name, files[0], at, speakers=speakers, channel=channel, progress=progress
            )
        _report(enrolment)
    else:
        _report(voices.enroll(name, *files, channel=channel))
    _build_voiceprints(voices)
    if not complete:
        raise click.exceptions.Exit(1)
    if recommends_model:
        remark(f"Tip: `spkd model pull` downloads {_THE_MODEL}. Nobody needs to enroll again.")


def _is_first_without_a_model(voices: Voices) -> bool:
    """False too if the settings name another engine, since a model would then go unused."""
    from spkd.settings import load_settings

    if voices.is_remote or voices.settings.model or voices.speakers():
        return False
    return load_settings(voices.home, model="any.onnx").engine == "neural"


def _offer_model() -> bool:
    """Whether it was installed. Without it, the enrollment goes on with the built-in engine."""
    remark(f"The recommended engine needs {_THE_MODEL}.")
    if not click.confirm("Download it from huggingface.co now?", default=True, err=True):
        return False
    try:
        click.get_current_context().invoke(pull, only="speaker")
    except SpkdError as error:
        remark(f"spkd: {error}")
        return False
    return True


def _enroll_folder(voices: Voices, folder: Path, channel: int | None) -> bool:
    """Whether someone was enrolled and nobody refused. A subfolder without audio is skipped."""
    from spkd.api import Enrolment
    from spkd.voices.files import NoAudioError

    enrolled, refused = False, False
    with progress_bar("Enrolling") as progress:
        for subfolder, outcome in voices.enroll_folder(folder, channel, progress):
            if isinstance(outcome, Enrolment):
                enrolled = True
                _report(outcome)
            else:
                refused |= not isinstance(outcome, NoAudioError)
                remark(f"spkd: {subfolder.name} is not enrolled: {outcome}")
    return enrolled and not refused


def _report(enrolment: Enrolment) -> None:
    name, added_s, speech_s = enrolment.name, enrolment.added_s, enrolment.speech_s
    if not added_s:
        say(f"{name} has this audio already.")
    elif added_s == speech_s:
        say(f"Enrolled {name} with {added_s:.0f} s of speech.")
    else:
        say(f"Added {added_s:.0f} s of speech to {name}, who now has {speech_s:.0f} s.")
    for advice in enrolment.advice:
        remark(f"  advice: {advice}")
    if any("undo" in advice for advice in enrolment.advice):
        remark(f"  To undo it: spkd speakers undo {shlex.quote(name)}")


def _build_voiceprints(voices: Voices) -> None:
    """Build them here, with a progress bar, so that the daemon has only to load them."""
    if not voices.is_remote:
        ready_recogniser(voices)
