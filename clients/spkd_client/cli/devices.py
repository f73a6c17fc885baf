"""`devices`"""

from dataclasses import asdict

import click

from spkd_client.cli.program import echo_json, examples, json_option, say
from spkd_client.portaudio import list_devices, no_microphone


@click.command(epilog=examples("spkd devices", "spkd push --mic respeaker --channel 1"))
@json_option
def devices(as_json: bool) -> None:
    """List the microphones.

    Any part of a name will do for --mic. A device that another program holds is not listed.
    """
    found = list_devices()
    if not found:
        raise no_microphone()
    if not as_json:
        say("default  channels    rate  name")
    for device in found:
        if as_json:
            echo_json(asdict(device))
        else:
            mark = "*" if device.default else ""
            say(f"{mark:>7}  {device.channels:8}  {device.rate:6}  {device.name}")
