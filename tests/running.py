"""A real daemon process in a home of its own, and ways to wait for what it does."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time

from spkd_client import Control, Home, Sender, SpkdError, Subscriber

SPKD = (sys.executable, "-m", "spkd")
PATIENCE_S = 60  # Only a failing test waits this long.


def eventually(probe, timeout=PATIENCE_S):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, "what was awaited did not happen"
        time.sleep(0.03)
    return value


def events_until(subscriber, timeout=PATIENCE_S, **fields):
    """The events up to and including the first that has these fields."""
    events = []
    deadline = time.monotonic() + timeout
    while not events or not fields.items() <= events[-1].items():
        event = subscriber.receive(deadline - time.monotonic())
        assert event and time.monotonic() < deadline, f"no event with {fields} in {events[-5:]}"
        events.append(event)
    return events


class Daemon:
    """`with Daemon(folder, "--mic") as daemon:` runs `spkd serve --mic` until the block ends.

    `command` replaces `spkd`, to run it in a namespace or under a limit.
    """

    def __init__(self, folder, *arguments, env=None, command=SPKD):
        self.home = Home.at(folder)
        self.env = os.environ | {"SPKD_HOME": str(folder)} | (env or {})
        self.control = Control(self.home)
        self.process = None
        self._command = [*command, "serve", *arguments]
        self._stderr = tempfile.TemporaryFile("a+")  # noqa: SIM115

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def __exit__(self, *_):
        self.stop()
        print(self.stderr()[-4000:], file=sys.stderr)  # which pytest shows for a failure

    def start(self, wait=True):
        self.process = subprocess.Popen(
            self._command, env=self.env, stdin=subprocess.DEVNULL, stderr=self._stderr
        )
        if wait:
            eventually(self._is_ready)
        return self

    def stop(self, how=signal.SIGTERM):
        """Return the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def sender(self, stream, *arguments, **keywords):
        sender = Sender(stream, *arguments, home=self.home, **keywords)
        sender.wait(PATIENCE_S)
        return sender

    def subscriber(self, *arguments, **keywords):
        """One that will miss no event from now on."""
        subscriber = Subscriber(*arguments, home=self.home, **keywords)
        subscriber.wait(PATIENCE_S)
        return subscriber

    def stream(self, name):
        """A live stream's status, or None."""
        return next((s for s in self.control.status()["streams"] if s["stream"] == name), None)

    def spkd(self, *arguments, **keywords):
        """Run a command in this home."""
        command = [*SPKD, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **keywords)

    def stderr(self):
        descriptor = self._stderr.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    def logs(self, event=None):
        lines = [json.loads(line) for line in self.stderr().split("\n")[:-1] if line[:1] == "{"]
        return [line for line in lines if event in (None, line["event"])]

    def _is_ready(self):
        assert self.process.poll() is None, f"the daemon did not start:\n{self.stderr()}"
        try:
            return self.control.status()["pid"] == self.process.pid
        except SpkdError:
            return False
