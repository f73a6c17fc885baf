"""`spkd diarize`"""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkd.cli.options import (
    engine_option,
    files_argument,
    open_voices,
    remark_on_engine,
    reporting_batch,
    speakers_option,
)
from spkd.cli.progress import progress_bar
from spkd_client.cli.lines import print_turns, use_utf_8
from spkd_client.cli.options import channel_option, check_one_format, format_option
from spkd_client.cli.program import echo_json, examples, json_option, remark
from spkd_client.labels import speaker_label
from spkd_client.messages import Fields
from spkd_client.talk_time import format_duration
from spkd_client.terminal import printable
from spkd_client.turn_formats import SUBTITLE_FORMATS

if TYPE_CHECKING:
    from spkd.diarize.diarizer import Diarizer
    from spkd.diarize.result import Diarization


@click.command(
    epilog=examples(
        "spkd diarize --format summary monday.m4a",
        "spkd enroll Ada monday.m4a --at 1:23",
        "spkd diarize tuesday.m4a --transcript tuesday.srt > named.srt",
    )
)
@files_argument
@speakers_option
@click.option(
    "--transcript",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Print this SRT, WebVTT or Whisper JSON file with speakers.",
)
@json_option
@format_option
@channel_option
@engine_option
def diarize(
    files: tuple[Path, ...],
    speakers: int | None,
    transcript: Path | None,
    as_json: bool,
    turn_format: str | None,
    channel: int | None,
    engine: str | None,
) -> None:
    """Say who spoke when, from each whole recording.

    Enrolled people get their names, and the others are guests. Without a format, each turn is a
    line of stream, start, end, confidence and name, between tabs.
    """
    check_one_format(as_json, turn_format)
    if len(files) > 1 and (transcript or turn_format in SUBTITLE_FORMATS):
        raise click.UsageError("Subtitles and transcripts describe one recording, so give one file")

    from spkd.diarize.transcripts import read_transcript

    words = transcript and read_transcript(transcript)  # first, so that a fault shows at once
    with progress_bar("Building voiceprints") as progress:
        diarizer = open_voices(engine).diarizer(progress)
    with reporting_batch(files, channel) as batch:
        if not (results := list(batch.diarize(diarizer, speakers))):
            return
        turns = [turn for _, result in results for turn in result.turns]
        if words and turn_format != "summary":
            use_utf_8()
            print(words.with_speakers(turns, "json" if as_json else turn_format), end="")
            if turns and (unheard := words.unheard(turns)) > len(words.cues) / 4:
                remark(
                    f"Nobody talks during {unheard} of the {len(words.cues)} cues in {transcript}; "
                    "check that it is this recording's."
                )
        else:
            _print_turns(turns, as_json, turn_format)
        hints = list(_naming_hints(results, speakers, channel, engine))
        if turn_format == "summary" and hints:
            click.echo("\n".join(["", *map(printable, hints)]))
        elif not (as_json or turn_format):
            for hint in hints:
                remark(hint)
        for path in (path for path, result in results if not result.turns):
            remark(f"No speech was found in {path}.")
    remark_on_engine(diarizer.recogniser)
    _recommend_models(diarizer)


def _print_turns(turns: list[Fields], as_json: bool, turn_format: str | None) -> None:
    if turn_format == "summary":
        # A guest's label holds over all the files, so talk time must not tell their streams apart.
        print_turns((turn | {"stream": ""} for turn in turns), turn_format)
    elif turn_format:
        print_turns(turns, turn_format)
    elif as_json:
        for turn in turns:
            echo_json(turn)
    else:
        for turn in turns:
            times = f"{turn['start']:.1f}\t{turn['end']:.1f}"
            who = f"{turn['confidence']:.0%}\t{speaker_label(turn)}"
            click.echo(f"{printable(turn['stream'])}\t{times}\t{who}")


def _naming_hints(
    results: list[tuple[Path, Diarization]],
    speakers: int | None,
    channel: int | None,
    engine: str | None,
) -> Iterator[str]:
    """For each guest, where to hear them, and the command that names them."""
    from spkd.diarize.turns import total_s

    places: dict[str, tuple[float, Path, float]] = {}
    for path, result in results:
        for label, time in result.guests().items():
            amount = total_s(result.alone[label])
            if time is not None and amount > places.get(label, [0])[0]:
                places[label] = amount, path, time
    # With other options, `enroll` could find other speakers than these.
    options = f" --speakers {speakers}" * bool(speakers) + f" --channel {channel}" * bool(channel)
    setting = f"SPKD_ENGINE={shlex.quote(engine)} " if engine else ""
    for label, (_, path, time) in places.items():
        at = format_duration(time) if time % 1 == 0 else f"{time:.1f}"
        file = shlex.quote(f".{os.sep}" * str(path).startswith("-") + str(path))
        command = f"{setting}spkd enroll NAME {file} --at {at}{options}"
        yield f"{label} talks at {at}" + f"; to name them: {command}" * path.is_file()


def _recommend_models(diarizer: Diarizer) -> None:
    gains = {}
    if diarizer.recogniser.engine.name != "neural":
        gains["speaker"] = "the neural engine tells voices apart far better"
    if not diarizer.model:
        gains["segmentation"] = "the segmentation model finds overlap and quick turns"
    if gains:
        command = " ".join(["spkd model pull", *(gains if len(gains) == 1 else ())])
        remark(f"Tip: {', and '.join(gains.values())}; see `{command}`.")
