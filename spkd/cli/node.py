"""`spkd node`"""

import os
import shlex
import time
from pathlib import Path

import click
import msgspec

from spkd_client.cli.options import NEW_FILE
from spkd_client.cli.program import echo_json, examples, json_option, remark, say
from spkd_client.control import Control
from spkd_client.credentials import Credentials
from spkd_client.errors import SpkdError
from spkd_client.wire import check_stream_name


@click.group(
    epilog=examples("spkd node add kitchen", "spkd node list", "spkd node revoke kitchen"),
)
def node() -> None:
    """Pair other machines with `spkd serve --listen`."""


@node.command(
    epilog=examples(
        "spkd node add kitchen                  writes kitchen.key",
        "spkd node add tablet --only listen",
        "spkd node add hall --only send --stream hall-left --stream hall-right",
    )
)
@click.argument("name")
@click.option(
    "--only", type=click.Choice(["send", "listen"]), help="Allow one; the default is both."
)
@click.option(
    "--stream",
    "streams",
    metavar="STREAM",
    multiple=True,
    help="A name that it may send under, in place of NAME; may be repeated.",
)
@click.option("--address", metavar="HOST[:PORT]", help="Where the node will find this machine.")
@click.option("--output", "-o", type=NEW_FILE, help="The file to write, in place of NAME.key.")
def add(
    name: str, only: str | None, streams: tuple[str, ...], address: str | None, output: Path | None
) -> None:
    """Make a key, in a credentials file for `push` and `listen`."""
    if only == "listen" and streams:
        raise click.UsageError("A key that only listens has no --stream")
    names = [] if only == "listen" else list(dict.fromkeys(streams or [name]))
    for each in (name, *names):
        check_stream_name(each)
    path = output or Path(f"{name}.key")
    try:  # first, so that no key is made whose secret has nowhere to go
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise SpkdError(
            f"cannot create {path} ({error.strerror}): choose another --output"
        ) from None
    with os.fdopen(descriptor, "wb") as file:
        try:
            credentials, is_listening = _add(name, names, only != "send", address)
        except BaseException:
            path.unlink()
            raise
        file.write(credentials.encode())

    say(f"Wrote {path}, a secret, for the daemon at {credentials.audio}.")
    say("On the node, with `spkd` in place of `spkd-client` if that is what it has:")
    option = f"--credentials {shlex.quote(path.name)}"
    if names:
        say(f"  spkd-client push {option} --stream {shlex.quote(names[0])} --mic")
    if credentials.listen:
        say(f"  spkd-client listen {option}")
    if not is_listening:
        remark("No daemon listens on the network yet: start it with `spkd serve --listen HOST`.")


@node.command("list", epilog=examples("spkd node list", "spkd node list --json"))
@json_option
def list_(as_json: bool) -> None:
    """Show the keys and what each may do."""
    from spkd.daemon.keys import Keyring

    control = Control()
    if control.is_running():
        nodes = control.call("nodes")
    else:
        nodes = msgspec.to_builtins(Keyring(control.home).nodes())
    width = max((len(each["name"]) for each in nodes), default=0)
    for each in nodes:
        if as_json:
            echo_json(each)
            continue
        rights = [f"sends as {', '.join(each['streams'])}"] * bool(each["streams"])
        rights += ["listens"] * each["listen"]
        added = time.strftime("%Y-%m-%d", time.localtime(each["added"]))
        say(f"{each['name']:{width}}  added {added}  {'; '.join(rights)}")
    if not nodes:
        remark("There are no nodes; see `spkd node add --help`.")


@node.command(epilog=examples("spkd node revoke kitchen"))
@click.argument("name")
def revoke(name: str) -> None:
    """Shut a key out at once, from open connections too."""
    from spkd.daemon.keys import Keyring

    control = Control()
    if control.is_running():
        control.call("revoke_node", name=check_stream_name(name))
    else:
        Keyring(control.home).revoke(name)
        _tell_a_starting_daemon(control)
    say(f"Revoked {name}.")


def _add(
    name: str, streams: list[str], listen: bool, address: str | None
) -> tuple[Credentials, bool]:
    """The new credentials, and whether a daemon is there to take them."""
    from spkd.daemon.keys import Keyring, address_for_nodes
    from spkd.settings import load_settings

    control = Control()
    if control.is_running():
        made = control.call("add_node", name=name, streams=streams, listen=listen, address=address)
        return msgspec.convert(made, Credentials), bool(control.status()["listen"])
    where = address_for_nodes(address, load_settings(control.home).listen)
    credentials = Keyring(control.home).add(name, streams, listen, where)
    _tell_a_starting_daemon(control)
    return credentials, False


def _tell_a_starting_daemon(control: Control) -> None:
    """One that came up since we looked may have read the keys as they were."""
    if control.is_running():
        control.reload()
