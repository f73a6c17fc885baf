"""The `spkd` command. `--help` imports every module below, so they import heavy parts late."""

import os
from typing import NoReturn

from spkd_client.cli.program import Program, examples

COMMANDS = {
    "demo": "spkd.demo.command",
    "serve": "spkd.cli.serve",
    "enroll": "spkd.cli.enroll",
    "speakers": "spkd.cli.speakers",
    "identify": "spkd.cli.identify",
    "verify": "spkd.cli.verify",
    "label": "spkd.cli.label",
    "diarize": "spkd.cli.diarize",
    "model": "spkd.cli.model",
    "evaluate": "spkd.cli.evaluate",
    "train": "spkd.cli.train",
    "status": "spkd.cli.status",
    "reload": "spkd.cli.status",
    "pause": "spkd.cli.status",
    "resume": "spkd.cli.status",
    "node": "spkd.cli.node",
    "token": "spkd.cli.token",
    "doctor": "spkd.cli.doctor",
    "listen": "spkd_client.cli.listen",
    "dashboard": "spkd.cli.dashboard",
    "bridge": "spkd.cli.bridge",
    "push": "spkd_client.cli.push",
    "devices": "spkd_client.cli.devices",
    "service": "spkd.cli.service",
}

program = Program(
    "spkd",
    COMMANDS,
    help="Say who is speaking, live.",
    epilog=examples(
        "spkd demo                  see it work on bundled voices",
        "spkd enroll Ada --mic      teach it a voice",
        "spkd serve --mic           start the daemon",
        "spkd listen                watch the names",
    ),
)


def main() -> NoReturn:
    # The matrices are small: more threads would only spin. This must precede numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    program.run()
