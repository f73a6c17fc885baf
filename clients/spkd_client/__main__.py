"""`spkd-client`: the commands of a capture node, which need no more than this package."""

from spkd_client.cli.program import Program, examples

program = Program(
    "spkd-client",
    {name: f"spkd_client.cli.{name}" for name in ("push", "listen", "devices", "service")},
    help="Send audio to an spkd daemon, and hear from it who is speaking.",
    epilog=examples(
        "spkd devices",
        "spkd push --mic --credentials kitchen.key",
        "spkd service install node --credentials kitchen.key",
    ),
)

if __name__ == "__main__":
    program.run()
