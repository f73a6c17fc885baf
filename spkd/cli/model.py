"""`spkd model`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkd.cli.options import (
    FILE,
    FOLDER,
    completions,
    engine_option,
    open_voices,
    ready_recogniser,
    remark_on_engine,
)
from spkd.cli.progress import progress_bar
from spkd_client.cli.program import echo_json, examples, json_option, remark, say
from spkd_client.errors import SpkdError

if TYPE_CHECKING:
    from spkd.api import Voices
    from spkd.model_files.installed import InstalledModels


def _complete_model(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    try:
        return completions((path.stem for path in _installed().paths()), typed)
    except SpkdError, OSError:
        return []


@click.group(
    epilog=examples(
        "spkd model pull",
        "spkd model install other.onnx && spkd model calibrate speakers",
    )
)
def model() -> None:
    """Get and manage models for the neural engine and for `diarize`.

    The speaker model last pulled or installed is the default, for a running daemon too. Nobody
    needs to enroll again: voiceprints are rebuilt from the stored audio.
    """


@model.command(epilog=examples("spkd model pull", "spkd model pull segmentation"))
@click.argument("only", required=False, type=click.Choice(["speaker", "segmentation"]))
def pull(only: str | None) -> None:
    """Download the recommended models and use them.

    The speaker model (28 MB) is the neural engine's. The segmentation model (6 MB) lets `spkd
    diarize` find quick turns and overlap. Name one to get it alone.
    """
    from spkd.model_files.hub import RECOMMENDED, SEGMENTATION

    models, pins = _installed(), {"speaker": RECOMMENDED, "segmentation": SEGMENTATION}
    failures = []
    for pin in [pins[only]] if only else pins.values():
        try:
            _use(models, models.pull(pin))
        except SpkdError as error:
            failures.append(error)
    for failure in failures[:-1]:
        remark(f"spkd: {failure}")
    if failures:
        raise failures[-1]


@model.command(epilog=examples("spkd model install ~/Downloads/campplus.onnx"))
@click.argument("file", type=FILE)
def install(file: Path) -> None:
    """Copy in an ONNX speaker or segmentation model and use it."""
    models = _installed()
    _use(models, models.install(file))


@model.command(epilog=examples("spkd model use campplus-zh-en"))
@click.argument("name", shell_complete=_complete_model)
def use(name: str) -> None:
    """Go back to a model that is installed."""
    models = _installed()
    _use(models, models.find(name))


@model.command(epilog=examples("spkd model remove campplus-zh-en"))
@click.argument("name", shell_complete=_complete_model)
def remove(name: str) -> None:
    """Delete an installed model.

    If it was the default, the built-in engine takes over.
    """
    _installed().remove(name)
    say(f"Removed {name}.")
    _switch()


@model.command("list", epilog=examples("spkd model list", "spkd model list --json"))
@json_option
def list_models(as_json: bool) -> None:
    """Show the installed models."""
    settings, paths = _local_voices().settings, _installed().paths()
    used = settings.segmentation, settings.engine == "neural" and settings.model
    for path in paths:
        size, in_use = path.stat().st_size, path in used
        if as_json:
            echo_json({"name": path.stem, "file": str(path), "bytes": size, "in_use": in_use})
        else:
            say(f"{size / 1e6:4.0f} MB  {'in use' if in_use else '':6}  {path.stem}")
    if not paths:
        remark("No model is installed; `spkd model pull` gets one.")


@model.command(epilog=examples("spkd model calibrate speakers"))
@click.argument("folder", type=FOLDER)
@engine_option
def calibrate(folder: Path, engine: str | None) -> None:
    """Learn what the scores of the model in use mean.

    FOLDER has a subfolder of recordings for each of many speakers, best from several days. They
    are not enrolled. A model for which spkd ships no calibration names nobody until this has run.
    """
    from spkd.api import reload_daemon
    from spkd.lab.calibrate import calibrate
    from spkd.model_files.loading import engine_for, save_calibration
    from spkd.voices.voiceprints import calibrations_folder

    voices = _local_voices(engine)
    with progress_bar("Calibrating") as progress:
        calibration = calibrate(loaded := engine_for(voices.settings), folder, progress)
    for each in (voices.home.data, calibrations_folder(voices.home)):
        each.mkdir(0o700, parents=True, exist_ok=True)
    save_calibration(calibration, loaded, calibrations_folder(voices.home))
    reload_daemon(voices.home)
    say(f"Calibrated {voices.settings.engine}.")


def _local_voices(engine: str | None = None) -> Voices:
    voices = open_voices(engine)
    if voices.is_remote:
        raise SpkdError(
            "the system's daemon keeps its models to itself; run this as `sudo -u spkd spkd model`"
        )
    return voices


def _installed() -> InstalledModels:
    from spkd.model_files.installed import InstalledModels

    return InstalledModels(_local_voices().home)


def _use(models: InstalledModels, path: Path) -> None:
    if path != models.segmentation:
        models.choose(path)
        _switch(to=path)
        return
    say("The segmentation model is installed.")
    if _local_voices().settings.segmentation != path:
        remark("The segmentation setting overrides it; remove that to use this one.")


def _switch(to: Path | None = None) -> None:
    """Build the voiceprints here, with progress, so that the daemon has only to load them."""
    from spkd.api import reload_daemon

    voices = _local_voices()
    recogniser, settings = ready_recogniser(voices), voices.settings
    reload_daemon(voices.home)
    in_use = settings.model if settings.engine == "neural" else None
    say(f"The engine is {settings.engine}" + (f", with {in_use.stem}." if in_use else "."))
    if to and in_use != to.resolve():
        remark(
            f"{to.stem} is installed, but the engine or model setting overrides it; remove that "
            f"from {voices.home.config} or the environment."
        )
    remark_on_engine(recogniser)
