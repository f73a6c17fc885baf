"""What `spkd node` and `spkd token` have in common."""

import time
from collections.abc import Callable, Sequence

import click

from spkd_client.cli.program import echo_json, say
from spkd_client.control import Control
from spkd_client.messages import Fields

only_option = click.option(
    "--only", type=click.Choice(["send", "listen"]), help="Allow one; the default is both."
)


def print_rights(entries: Sequence[Fields], as_json: bool, rights: Callable[[Fields], str]) -> None:
    """A line for each key or token."""
    width = max((len(each["name"]) for each in entries), default=0)
    for each in entries:
        if as_json:
            echo_json(each)
        else:
            added = time.strftime("%Y-%m-%d", time.localtime(each["added"]))
            say(f"{each['name']:{width}}  added {added}  {rights(each)}")


def reload_if_running(control: Control) -> None:
    """A daemon that started during an offline change may have read the former file."""
    if control.is_running():
        control.reload()
