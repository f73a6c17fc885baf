"""`spkd train`"""

from pathlib import Path

import click

from spkd.cli.options import FOLDER, NEW_FILE
from spkd.cli.progress import progress_bar
from spkd_client.cli.program import examples, say
from spkd_client.errors import SpkdError


@click.command(epilog=examples("spkd train speakers --noise sounds --output background.npz"))
@click.argument("folder", type=FOLDER)
@click.option("--noise", type=FOLDER, help="Everyday sounds, to mix in beside synthetic noise.")
@click.option("--output", "-o", type=NEW_FILE, required=True, help="The .npz file to write.")
def train(folder: Path, noise: Path | None, output: Path) -> None:
    """Train a background model for the gmm engine.

    FOLDER has a subfolder of recordings for each of many speakers; a few seconds of each will do.
    To use the result, give its path as the `model` setting, and run `spkd model calibrate`.
    """
    from spkd.atomic import replacing
    from spkd.lab import train as training
    from spkd.lab.corpus import read_noises

    if output.suffix != ".npz":
        raise SpkdError(f"{output}: the name of a background model must end in .npz")
    with replacing(output) as file, progress_bar("Training") as progress:
        file.write(training.train(folder, read_noises(noise), progress).to_bytes())
    say(f"Wrote {output}.")
