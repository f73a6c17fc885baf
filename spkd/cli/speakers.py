"""`spkd speakers`"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkd.cli.options import (
    FILE,
    NEW_FILE,
    NOBODY_ENROLLED,
    complete_name,
    enrolled_speakers,
    open_voices,
)
from spkd.cli.progress import progress_bar
from spkd_client.cli.program import echo_json, examples, json_option, remark, say
from spkd_client.terminal import printable

if TYPE_CHECKING:
    from spkd.api import Speaker


@click.group(
    epilog=examples(
        "spkd speakers list",
        "spkd speakers rename ada 'Ada L.'",
        "spkd speakers forget Ada --yes",
        "spkd speakers export voices.zip",
    )
)
def speakers() -> None:
    """List and manage the enrolled voices.

    Changes reach a running daemon by themselves.
    """


@speakers.command("list", epilog=examples("spkd speakers list", "spkd speakers list --json"))
@json_option
def list_speakers(as_json: bool) -> None:
    """Show everyone, with how much speech is stored."""
    import msgspec

    everyone = enrolled_speakers()
    if as_json:
        for speaker in everyone:
            echo_json(msgspec.to_builtins(speaker))
    elif not everyone:
        remark(NOBODY_ENROLLED)
    else:
        say("speech  additions  last added  name")
        for each in everyone:
            day = time.strftime("%Y-%m-%d", time.localtime(each.updated))
            say(f"{each.speech_s:4.0f} s  {each.additions:9}  {day}  {each.name}")


@speakers.command(epilog=examples("spkd speakers rename ada 'Ada L.'"))
@click.argument("name", shell_complete=complete_name)
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Give a speaker another name."""
    say(f"{open_voices().rename(name, new_name).name} is the new name of {name}.")


@speakers.command(epilog=examples("spkd speakers undo Ada"))
@click.argument("name", shell_complete=complete_name)
def undo(name: str) -> None:
    """Take back the audio last added to a speaker."""
    left = open_voices().undo(name)
    if left.additions:
        say(f"{left.name} is back to {left.speech_s:.0f} s of speech.")
    else:
        say(f"That was all the audio of {left.name}, who is no longer enrolled.")


@speakers.command(epilog=examples("spkd speakers forget Ada --yes"))
@click.argument("name", shell_complete=complete_name)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def forget(name: str, yes: bool) -> None:
    """Erase a speaker's name, audio and voiceprints."""
    voices = open_voices()
    speaker = voices.speaker(name)
    if not yes:
        _confirm("Forgetting", f"Erase {printable(speaker.name)} for good?")
    voices.forget(speaker.name, speaker.id)
    say(f"Forgot {speaker.name}.")


@speakers.command(
    epilog=examples("spkd speakers export voices.zip", "spkd speakers export ada.zip Ada")
)
@click.argument("file", type=NEW_FILE)
@click.argument("names", nargs=-1, shell_complete=complete_name)
@click.option("--yes", "-y", is_flag=True, help="Replace FILE if it exists.")
def export(file: Path, names: tuple[str, ...], yes: bool) -> None:
    """Write voices to a ZIP file: everyone, or NAMES.

    The file holds recordings of people, unencrypted. Only you can read it.
    """
    if file.exists() and not (yes and file.is_file()):
        raise click.UsageError(f"{file} exists; choose another name, or add --yes to replace it")
    say(f"Exported {_names(open_voices().export_archive(file, *names))} to {file}.")


@speakers.command(
    "import",
    epilog=examples("spkd speakers import voices.zip", "spkd speakers import voices.zip --mirror"),
)
@click.argument("file", type=FILE)
@click.option("--mirror", is_flag=True, help="Also erase the speakers and audio that FILE lacks.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before mirroring.")
def import_speakers(file: Path, mirror: bool, yes: bool) -> None:
    """Add the voices of an exported file.

    Someone who is enrolled already gets the audio that they lack, and their new name if they
    were renamed.
    """
    if mirror and not yes:
        _confirm("Mirroring", f"Erase all that is not in {printable(str(file))} for good?")
    with progress_bar("Building voiceprints") as progress:
        imported = open_voices().import_archive(file, progress, mirror=mirror, report=remark)
    say(f"Imported {_names(imported)}.")


def _confirm(action: str, question: str) -> None:
    if not sys.stdin.isatty():
        raise click.UsageError(f"{action} cannot be undone, so add --yes")
    click.confirm(question, abort=True, err=True)


def _names(people: list[Speaker]) -> str:
    if len(people) > 5:
        return f"{len(people)} speakers"
    return ", ".join(speaker.name for speaker in people) or "nobody"
