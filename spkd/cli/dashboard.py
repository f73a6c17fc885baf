"""`dashboard`"""

from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from spkd_client.cli.program import examples, say


@click.command(epilog=examples("spkd dashboard --open", "spkd dashboard --port 0"))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=7755,
    show_default=True,
    metavar="PORT",
    help="Listen here, on 127.0.0.1; 0 takes any free port.",
)
@click.option("--open", "in_browser", is_flag=True, help="Open the page in a browser.")
def dashboard(port: int, in_browser: bool) -> None:
    """Serve a live page of speakers, talk time and voices.

    It is for this machine only. The address that it prints holds a token, new each time, and
    whoever has that can watch the streams and change the voices.
    """
    from spkd.aio import run_until_stopped
    from spkd.web.dashboard.loopback import serve

    def on_ready(url: str) -> None:
        say(f"The dashboard is at {url}")
        if in_browser:
            with suppress(OSError):  # The address has been printed.
                # Other users can read a command line, and confined browsers cannot read /tmp.
                private = TemporaryDirectory(prefix="spkd-dashboard-", dir=Path.home())
                page = Path(stack.enter_context(private), "open.html")
                page.write_text(f'<meta http-equiv="refresh" content="0; url={url}">')
                click.launch(str(page))

    with ExitStack() as stack:
        run_until_stopped(serve(port, on_ready))
