"""`spkd evaluate`"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spkd.cli.options import FILE, FOLDER, NEW_FILE, complete_engine, open_voices
from spkd.cli.progress import progress_bar
from spkd_client.cli.program import echo_json, examples, json_option, remark, say

if TYPE_CHECKING:
    from spkd.lab.evaluation.trial import Evaluation


class _Within(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):  # click lets it through
            self.fail(f"{value} is not a number", param, ctx)
        return number


@click.command(
    epilog=examples(
        "spkd evaluate                                 the enrolled voices, half held back",
        "spkd evaluate speakers --engine gmm --engine neural --report report.html",
        "spkd evaluate monday --test friday --noise fan.wav --snr 15 --snr 5 --phone",
        "spkd evaluate --recording meeting.flac --reference meeting.rttm",
    )
)
@click.argument("folder", type=FOLDER, required=False)
@click.option("--test", type=FOLDER, help="Test on these speakers, and enroll all of FOLDER.")
@click.option(
    "--engine",
    "engines",
    metavar="NAME",
    multiple=True,
    shell_complete=complete_engine,
    help="gmm, neural or a published method, in place of the configured engine.",
)
@click.option(
    "--length",
    "lengths",
    metavar="SECONDS",
    type=_Within(0.3, 60),
    multiple=True,
    default=(1, 3),
    show_default=True,
    help="Of a test.",
)
@click.option(
    "--noise",
    "noises",
    metavar="white|PATH",
    type=click.Path(),
    multiple=True,
    help="A noise, or a folder of them.",
)
@click.option(
    "--snr", "snrs", metavar="DB", type=_Within(-30, 100), multiple=True, help="Default: 20, 10, 0."
)
@click.option(
    "--echo", "echoes", metavar="MS", type=_Within(0, 2000), multiple=True, help="An echo's delay."
)
@click.option(
    "--room",
    "rooms",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="A room's impulse response, or a folder of them.",
)
@click.option("--phone", is_flag=True, help="Test in the telephone band too.")
@click.option(
    "--tests",
    metavar="N",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="The most for each speaker and length.",
)
@click.option("--seed", metavar="N", type=click.IntRange(0), default=0, help="Draws other tests.")
@click.option("--recording", type=FILE, help="Also score the live labelling of this.")
@click.option("--reference", type=FILE, help="Who speaks when in the recording, as RTTM.")
@click.option("--output", "-o", type=NEW_FILE, help="Write the figures here, as JSON.")
@click.option("--report", type=NEW_FILE, help="Write an HTML page with charts here.")
@json_option
def evaluate(
    folder: Path | None,
    test: Path | None,
    engines: tuple[str, ...],
    lengths: tuple[float, ...],
    noises: tuple[str, ...],
    snrs: tuple[float, ...],
    echoes: tuple[float, ...],
    rooms: tuple[Path, ...],
    phone: bool,
    tests: int,
    seed: int,
    recording: Path | None,
    reference: Path | None,
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Measure engines on your own voices, noises and rooms.

    FOLDER has a subfolder of recordings for each speaker: some enroll, and the rest are tests.
    Without it, the enrolled voices are used in the same way. The store is never changed.

    Repeat --engine, --length, --noise, --snr, --echo or --room to compare several. Clean speech
    is always tested, and white noise if no other condition is given.
    """
    if test and not folder:
        raise click.UsageError("--test needs a FOLDER to enroll")
    if bool(recording) != bool(reference):
        raise click.UsageError("Give --recording and --reference together")

    from spkd.lab.corpus import Corpus
    from spkd.lab.evaluation.conditions import gather_conditions
    from spkd.lab.evaluation.material import corpus_in_store
    from spkd.lab.evaluation.tables import json_objects
    from spkd.lab.evaluation.trial import Plan
    from spkd.model_files.loading import engine_for

    # Whatever can be refused is refused before the long part.
    named = (open_voices(name).settings for name in engines or [None])
    settings = list({engine_for(each).name: each for each in named}.values())
    conditions, meeting = gather_conditions(noises, snrs, echoes, rooms, phone), None
    if recording and reference:
        from spkd.lab.evaluation.live import read_meeting

        meeting = read_meeting(recording, reference)
    if report:
        from spkd.lab.evaluation.report import render
    for path in filter(None, [output, report]):
        if not path.parent.is_dir():
            raise click.UsageError(f"There is no folder {path.parent} to write to")

    with progress_bar("Evaluating") as progress:
        progress(0, None)
        plan = Plan(settings, lengths, conditions, tests, seed, meeting)
        given = Corpus.read(folder, test) if folder else corpus_in_store(open_voices())
        evaluation = plan.run(given, progress)
    _show(evaluation, as_json)
    if output:
        output.write_text(json.dumps(list(json_objects(evaluation)), indent=2) + "\n", "utf-8")
    if report:
        report.write_text(render(evaluation), "utf-8")


def _show(evaluation: Evaluation, as_json: bool) -> None:
    from spkd.lab.evaluation import tables

    if as_json:
        for each in tables.json_objects(evaluation):
            echo_json(each)
    else:
        lines = [tables.summary(evaluation), "", *tables.aligned(tables.results_table(evaluation))]
        if evaluation.labellings:
            lines += ["", *tables.aligned(tables.labelling_table(evaluation))]
        for line in lines:
            say(line)
    for note in evaluation.notes:
        remark(note)
