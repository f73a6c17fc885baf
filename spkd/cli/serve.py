"""`spkd serve`"""

import signal

import click

from spkd.cli.options import engine_option
from spkd_client.cli.options import mic_option
from spkd_client.cli.program import examples
from spkd_client.portaudio import DEFAULT_DEVICE


@click.command(
    epilog=examples(
        "spkd serve --mic               this machine's microphone",
        "spkd serve --listen 0.0.0.0    nodes on the network too; see `spkd node`",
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
@engine_option
def serve(mic: str | None, **options: str | None) -> None:
    """Run the daemon.

    SIGHUP reloads the voices and settings, and SIGTERM or Ctrl-C stops it.
    """
    # These wait for their handlers, since death by SIGHUP would pass for a clean exit.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM})

    from spkd.daemon import main
    from spkd.settings import Settings, load_settings
    from spkd_client.home import Home

    def read_settings() -> Settings:
        # A bare --mic, which is what the user unit passes, keeps a device that the settings name.
        configured = load_settings(Home.own()).mic if mic == DEFAULT_DEVICE else None
        return load_settings(Home.own(), mic=configured or mic, **options)

    main.serve(read_settings)
