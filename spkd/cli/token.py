"""`spkd token`"""

from typing import Any

import click
import msgspec

from spkd.cli.access import only_option, print_rights, reload_if_running
from spkd_client.cli.program import examples, json_option, remark, say
from spkd_client.control import Control
from spkd_client.messages import Fields


@click.group(epilog=examples("spkd token add agent", "spkd token list", "spkd token revoke agent"))
def token() -> None:
    """Admit programs and browsers to `spkd serve --http`."""


@token.command(
    epilog=examples(
        "TOKEN=$(spkd token add agent)",
        "spkd token add pbx --stream 'call-*'",
        "spkd token add me --manage              for the dashboard",
    )
)
@click.argument("name")
@click.option("--manage", is_flag=True, help="Let it enroll, rename, forget and pause too.")
@only_option
@click.option(
    "--stream",
    "streams",
    metavar="STREAM",
    multiple=True,
    help="Limit sending and listening to this name or pattern; may be repeated.",
)
def add(name: str, manage: bool, only: str | None, streams: tuple[str, ...]) -> None:
    """Print a new token. Only its hash is kept, so it is shown only now."""
    scopes = ([only] if only else ["send", "listen"]) + ["manage"] * manage
    click.echo(_request("add_token", "add", name=name, scopes=scopes, streams=list(streams)))


@token.command("list", epilog=examples("spkd token list", "spkd token list --json"))
@json_option
def list_(as_json: bool) -> None:
    """Show the tokens and what each may do."""
    tokens = _request("tokens", "tokens")
    print_rights(tokens, as_json, _rights)
    if not tokens:
        remark("There are no tokens; see `spkd token add --help`.")


@token.command(epilog=examples("spkd token revoke agent"))
@click.argument("name")
def revoke(name: str) -> None:
    """Shut a token out at once, from open connections too."""
    _request("revoke_token", "revoke", name=name)
    say(f"Revoked {name}.")


def _rights(entry: Fields) -> str:
    return f"may {', '.join(entry['scopes'])}; streams {', '.join(entry['streams'])}"


def _request(request: str, method: str, **params: Any) -> Any:
    """Ask the daemon. If there is none, call this method of the store."""
    from spkd.web.tokens import TokenStore
    from spkd_client.wire import check_stream_name

    for name in [params["name"], *params.get("streams", ())] if params else ():
        check_stream_name(name)  # What is not text cannot even be sent.
    control = Control()
    if control.is_running():
        return control.call(request, **params)
    value = getattr(TokenStore(control.home), method)(**params)
    reload_if_running(control)
    return msgspec.to_builtins(value)
