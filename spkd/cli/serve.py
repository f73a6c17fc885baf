"""`spkd serve`"""

import signal
from pathlib import Path

import click

from spkd.cli.options import engine_option
from spkd_client.cli.options import mic_option
from spkd_client.cli.program import examples

# As a Path, so that `spkd service` finds it. Only the daemon has to be able to read it.
_PEM_FILE = click.Path(path_type=Path, dir_okay=False, readable=False)


@click.command(
    epilog=examples(
        "spkd serve --mic               this machine's microphone",
        "spkd serve --listen 0.0.0.0    nodes on the network too; see `spkd node`",
        "spkd serve --http              the HTTP API too; see `spkd token`",
        "spkd serve --mic USB --metrics",
    )
)
@mic_option
@click.option("--listen", metavar="HOST[:PORT]", help="Admit nodes from the network, with keys.")
@click.option(
    "--metrics",
    metavar="[[HOST:]PORT]",
    is_flag=False,
    flag_value="127.0.0.1",
    help="Serve Prometheus metrics, by default on 127.0.0.1:9753.",
)
@click.option(
    "--http",
    metavar="[[HOST:]PORT]",
    is_flag=False,
    flag_value="127.0.0.1",
    help="Serve the HTTP API, by default on 127.0.0.1:7756.",
)
@click.option("--tls-cert", type=_PEM_FILE, help="The API's certificate chain, in PEM.")
@click.option("--tls-key", type=_PEM_FILE, help="Its private key, unless that file has it.")
@click.option(
    "--behind-proxy",
    is_flag=True,
    default=None,
    help="A proxy provides TLS, so the API may leave loopback without it.",
)
@engine_option
def serve(**options: str | Path | bool | None) -> None:
    """Run the daemon.

    SIGHUP reloads the voices and settings, and SIGTERM or Ctrl-C stops it.
    """
    # Blocked until the daemon handles them, since systemd takes death by SIGHUP for a clean exit.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM})

    from spkd.daemon import main
    from spkd.settings import load_settings
    from spkd_client.home import Home

    try:
        main.serve(lambda: load_settings(Home.own(), **options))
    except Exception:  # Printing it may block, and the process must still be stoppable.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})
        raise
