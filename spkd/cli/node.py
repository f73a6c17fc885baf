"""`spkd node`"""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click
import msgspec

from spkd.cli.access import only_option, print_rights, reload_if_running
from spkd.cli.options import NEW_FILE
from spkd_client.cli.program import examples, json_option, remark, say
from spkd_client.control import Control
from spkd_client.credentials import Credentials
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields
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
        "spkd node add pbx --stream 'call-*'    sends and hears only those",
    )
)
@click.argument("name")
@only_option
@click.option(
    "--stream",
    "streams",
    metavar="STREAM",
    multiple=True,
    help="A name or a pattern that it may send under, in place of NAME; may be repeated.",
)
@click.option(
    "--listen-to",
    metavar="STREAM",
    multiple=True,
    help="A name or a pattern that it may hear, in place of all streams; may be repeated.",
)
@click.option("--address", metavar="HOST[:PORT]", help="Where the node will find this machine.")
@click.option("--output", "-o", type=NEW_FILE, help="The file to write, in place of NAME.key.")
def add(
    name: str,
    only: str | None,
    streams: tuple[str, ...],
    listen_to: tuple[str, ...],
    address: str | None,
    output: Path | None,
) -> None:
    """Make a key, in a credentials file for `push` and `listen`.

    If a --stream is a pattern, or the key only listens, it hears just its streams by default.
    """
    if only == "send" and listen_to:
        raise click.UsageError("A key that only sends has no --listen-to")
    is_confined = only == "listen" or (not only and any(each.endswith("*") for each in streams))
    heard = list(listen_to or (streams if is_confined else ()))
    names = [] if only == "listen" else list(dict.fromkeys(streams or [name]))
    for each in (name, *names):
        check_stream_name(each)
    path = output or Path(f"{name}.key")
    control = Control()
    was_running = control.is_running()
    with _reserved(path, size=4096 + len(msgspec.json.encode(names))) as file:
        credentials = _add(control, name, names, only != "send", heard, address)
        try:
            file.write(credentials.encode())
            file.truncate()
            os.fsync(file.fileno())
        except BaseException:
            _revoke(control, name)
            raise
    if not was_running:
        reload_if_running(control)

    say(f"Wrote {path}, a secret, for the daemon at {credentials.audio}.")
    say("On the node, with `spkd` in place of `spkd-client` if that is what it has:")
    option = f"--credentials {shlex.quote(path.name)}"
    if names:
        example = names[0].replace("*", "1")
        say(f"  spkd-client push {option} --stream {shlex.quote(example)} --mic")
    if credentials.listen:
        say(f"  spkd-client listen {option}")
    if not control.is_running() or not control.status()["listen"]:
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
    print_rights(nodes, as_json, _rights)
    if not nodes:
        remark("There are no nodes; see `spkd node add --help`.")


@node.command(epilog=examples("spkd node revoke kitchen"))
@click.argument("name")
def revoke(name: str) -> None:
    """Shut a key out at once, from open connections too."""
    _revoke(Control(), check_stream_name(name))
    say(f"Revoked {name}.")


@contextmanager
def _reserved(path: Path, size: int) -> Iterator[IO[bytes]]:
    """A new private file that already has its disk space, so that no key is made without one."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(bytes(size))
                file.seek(0)  # which flushes
                os.fsync(descriptor)
                yield file
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise SpkdError(
            f"cannot write {error.filename or path} ({error.strerror}), so no key was made: "
            "check the folder, or choose another --output"
        ) from None


def _add(
    control: Control,
    name: str,
    streams: list[str],
    listen: bool,
    listen_to: list[str],
    address: str | None,
) -> Credentials:
    from spkd.daemon.keys import Keyring, address_for_nodes
    from spkd.settings import load_settings

    if control.is_running():
        made = control.call(
            "add_node",
            name=name,
            streams=streams,
            listen=listen,
            listen_to=listen_to,
            address=address,
        )
        # A daemon of 0.1.0 that has run on through an upgrade ignores the limit.
        if listen_to and not any(each.get("listen_to") for each in control.call("nodes")):
            control.call("revoke_node", name=name)
            raise SpkdError("the running daemon is too old to limit what a key hears: restart it")
        return msgspec.convert(made, Credentials)
    where = address_for_nodes(address, load_settings(control.home).listen)
    return Keyring(control.home).add(name, streams, listen, where, listen_to)


def _revoke(control: Control, name: str) -> None:
    from spkd.daemon.keys import Keyring

    if control.is_running():
        control.call("revoke_node", name=name)
    else:
        Keyring(control.home).revoke(name)
        reload_if_running(control)


def _rights(key: Fields) -> str:
    rights = [f"sends as {', '.join(key['streams'])}"] * bool(key["streams"])
    heard = ", ".join(key.get("listen_to", ()))
    rights += [f"listens to {heard}" if heard else "listens"] * key["listen"]
    return "; ".join(rights)
