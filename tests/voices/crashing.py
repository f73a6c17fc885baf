"""Make one change again and again in forked processes, with a fault at another point each time.

A limit on file size stops the change in the middle of writing its journal or the store: with
SIGXFSZ at its default the process dies there, and otherwise the write fails as on a full disk.
SIGKILL comes before each statement that writes, begins or commits.
"""

import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import sys
import traceback
from pathlib import Path

import numpy as np

from spkd import SpkdError, Voices, demo
from spkd.model_files.loading import engine_for
from spkd.voices.database import verify
from spkd.voices.store import open_store, store_path

change, fault, home, archive = sys.argv[1:]
voices = Voices(home)
path = store_path(voices.home)
make_change = {
    "enroll": lambda: voices.enroll("John", demo.sentences("John")[0]),
    "rename": lambda: voices.rename("John", "Jack"),
    "undo": lambda: voices.undo("John"),
    "forget": lambda: voices.forget("Linda"),
    "import": lambda: voices.import_archive(archive),
    "mirror": lambda: voices.import_archive(archive, mirror=True),
    "migrate": lambda: voices.rename("John", "Jack"),
    "reload": voices.recogniser,
}[change]


def limit_files(size, on_excess):
    signal.signal(signal.SIGXFSZ, on_excess)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def kill_at_statement(number):
    counter, connect = itertools.count(), sqlite3.connect

    def trace(statement):
        if (
            not statement.lstrip().startswith(("SELECT", "PRAGMA", "--"))
            and next(counter) == number
        ):
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(trace)
        return db

    sqlite3.connect = traced


def contents():
    verify(path)
    with open_store(voices.home) as store:
        identity = engine_for(voices.settings).identity
        assert all(np.isfinite(v).all() for v in store.voiceprints(identity).values())
        return {
            speaker.name: [audio.tobytes() for audio in store.audio(speaker.name)]
            for speaker in store.speakers()
        }


def attempt(arm, *arguments):
    Path(f"{path}-journal").unlink(missing_ok=True)
    shutil.copy(original, path)
    if not (child := os.fork()):
        try:
            arm(*arguments)
            make_change()
            os._exit(0)
        except SpkdError as error:
            os._exit(1 if "free space" in str(error) else 2)
        except BaseException:
            traceback.print_exc()
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    end = "killed" if status < 0 else ["done", "refused", "crashed"][status]
    now = contents()
    return end, "after" if now == after else "before" if now == before else "mixed"


if change in ("undo", "reload"):  # These need an addition, and one without a voiceprint.
    voices.enroll("John", demo.sentences("John")[0])
if change == "migrate":
    shutil.copy(Path(__file__).with_name("fixtures") / "version-1.db", path)
original = shutil.copy(path, Path(archive).with_name("original.db"))
before = contents()
make_change()
after = contents()

smaller, larger = sorted(each.stat().st_size for each in (path, original))
sizes = [0, 600, 5000, 9000, *np.linspace(13_000, smaller, 4), *np.linspace(smaller, larger, 5)[1:]]
on_excess = signal.SIG_DFL if fault == "kill" else signal.SIG_IGN
outcomes = [attempt(limit_files, int(size), on_excess) for size in [*sizes, 3 * larger]]
if fault == "kill":
    for number in itertools.count():
        outcomes.append(attempt(kill_at_statement, number))
        if outcomes[-1][0] != "killed":
            break
print(json.dumps(outcomes))
