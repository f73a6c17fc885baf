"""`spkd doctor`"""

from dataclasses import asdict

import click

from spkd_client.cli.options import mic_option
from spkd_client.cli.program import echo_json, examples, json_option
from spkd_client.terminal import printable

_COLOURS = {"ok": "green", "advice": "yellow", "fault": "red"}


@click.command(epilog=examples("spkd doctor", "spkd doctor --mic USB"))
@mic_option
@json_option
def doctor(mic: str | None, as_json: bool) -> None:
    """Check the installation and say what to do.

    It looks at the config, store, model, microphone and sockets, changes nothing, and fails if
    it finds a fault.
    """
    from spkd.doctor.diagnosis import diagnose

    healthy = True
    for finding in diagnose(mic):
        healthy &= finding.state != "fault"
        if as_json:
            echo_json(asdict(finding))
        else:
            state = click.style(f"{finding.state:6}", fg=_COLOURS[finding.state])
            click.echo(f"{state}  {finding.part:10}  {printable(finding.message)}")
    if not healthy:
        raise click.exceptions.Exit(1)
