"""`spkd demo`"""

import click

from spkd_client.cli.program import examples, until_stopped


@click.command(epilog=examples("spkd demo", "spkd demo --dashboard"))
@click.option("--dashboard", is_flag=True, help="Show the live page, and talk for 10 minutes.")
def demo(dashboard: bool) -> None:
    """See the whole system work, on synthetic voices.

    Enrolls two voices in a temporary home, starts the daemon and a capture node, and shows who it
    hears in a conversation that a stranger joins. It needs no microphone and no network.
    """
    from spkd.demo.scenario import show_dashboard, show_terminal

    with until_stopped():
        (show_dashboard if dashboard else show_terminal)()
