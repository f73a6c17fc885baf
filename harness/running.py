"""Real processes, such as a daemon in a home of its own, and ways to wait for what they do."""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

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


def free_port():
    """A loopback port that is free, as is the one after it.

    It lies below those that the kernel hands out, one of which any connection might take meanwhile.
    """
    while True:
        port = 20_000 + 2 * secrets.randbelow(6000)
        with suppress(OSError):
            for each in (port, port + 1):
                socket.create_server(("127.0.0.1", each)).close()
            return port


class Process:
    """A command that runs until the block ends, and must not print a traceback."""

    def __init__(self, *command, env=None):
        self.env = os.environ | (env or {})
        self.process = None
        self._command = list(map(str, command))
        self._output = tempfile.TemporaryFile("a+")  # noqa: SIM115

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def __exit__(self, *_):
        self.stop()
        print(self.output()[-4000:], file=sys.stderr)  # which pytest shows for a failure
        assert "Traceback" not in self.output()

    def start(self):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": self._output, "stderr": self._output}
        self.process = subprocess.Popen(self._command, env=self.env, **pipes)
        return self

    def stop(self, how=signal.SIGTERM):
        """Return the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def output(self):
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    def says(self, pattern):
        def probe():
            is_running = self.process.poll() is None
            match = re.search(pattern, self.output())
            assert match or is_running, self.output()
            return match

        return eventually(probe)


class Daemon(Process):
    """`with Daemon(folder, "--mic") as daemon:` runs `spkd serve --mic` until the block ends.

    `command` replaces `spkd`, to run it in a namespace or under a limit.
    """

    def __init__(self, folder, *arguments, env=None, command=SPKD):
        env = {"SPKD_HOME": str(folder)} | (env or {})
        super().__init__(*command, "serve", *arguments, env=env)
        self.home = Home.at(folder)
        self.control = Control(self.home)

    def start(self, wait=True):
        super().start()
        if wait:
            eventually(self._is_ready)
        return self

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

    def logs(self, event=None):
        lines = [json.loads(line) for line in self.output().split("\n")[:-1] if line[:1] == "{"]
        return [line for line in lines if event in (None, line["event"])]

    def _is_ready(self):
        assert self.process.poll() is None, f"the daemon did not start:\n{self.output()}"
        try:
            return self.control.status()["pid"] == self.process.pid
        except SpkdError:
            return False
