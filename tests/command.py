"""Run `spkd` in this process, which is quick, or as a process of its own."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from spkd.cli import program


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def objects(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def refusal(self):
        """The one line of a command that failed."""
        assert self.status != 0, self.out
        assert len(self.err.splitlines()) == 1, self.err
        return self.err


def run(*words):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["spkd", *map(str, words)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            program.run()
        except SystemExit as end:
            return Outcome(end.code, out.getvalue(), err.getvalue())


def start(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-m", "spkd", *map(str, words)], **options)


def finish(process):
    out, err = process.communicate()
    return Outcome(process.returncode, out, err)
