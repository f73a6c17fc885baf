"""Work on uploaded audio in another process, at a low priority, so that no stream waits for it."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from typing import IO, Any, NoReturn

from spkd.aio import race
from spkd.web.backend import Backend, Generation
from spkd.web.limits import JobLimits
from spkd.web.upload import Upload
from spkd_client.errors import SpkdError
from spkd_client.wire import Refusal

# A job whose client has left gets this long, since finishing is cheaper than a new process.
_LAST_CHANCE_S = 1.0


class JobQueue:
    """Runs the methods of `spkd.web.job_process.Jobs`, one at a time.

    Cancelling a job that has begun kills the process, which starts again at need.
    """

    def __init__(self, backend: Backend, limits: JobLimits) -> None:
        self._backend = backend
        self._limits = limits
        self._process: _Process | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._turn = asyncio.Lock()
        self._waiting = self._waiting_bytes = 0

    async def run(self, job: str, upload: Upload, *arguments: object) -> Any:
        self._check_room(upload.size, upload.size)
        self._waiting += 1
        try:
            async with asyncio.timeout(self._limits.answer_s):
                with _memory_file() as file, ExitStack() as cleanup:
                    await self._receive(upload.chunks(), file, cleanup)
                    return await race(self._in_turn(job, file, arguments), _give_up_on(upload))
        except TimeoutError:
            reason = f"there was no answer in {self._limits.answer_s} s: try again later"
            raise Refusal("busy", reason) from None
        finally:
            self._waiting -= 1

    async def refresh(self) -> None:
        """Load the voices now, so that no request waits for that."""
        if self._process or not self._limits.idle_s:
            with _memory_file() as file, suppress(SpkdError):
                await self._in_turn("prepare", file, ())

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None

    def _check_room(self, size: int, more_bytes: int, more_requests: int = 1) -> None:
        limits = self._limits
        if size > limits.body_bytes:
            reason = f"the audio is at most {limits.body_bytes >> 20} MiB: compress or split it"
            raise Refusal("too_large", reason)
        if (
            self._waiting + more_requests > limits.waiting
            or self._waiting_bytes + more_bytes > limits.waiting_bytes
        ):
            raise Refusal("busy", "too much audio is waiting already: try again soon")

    async def _receive(
        self, body: AsyncIterator[bytes], file: IO[bytes], cleanup: ExitStack
    ) -> None:
        size = 0

        @cleanup.callback
        def release() -> None:
            self._waiting_bytes -= size

        async for chunk in body:
            self._check_room(size + len(chunk), len(chunk), more_requests=0)
            size += len(chunk)
            self._waiting_bytes += len(chunk)
            file.write(chunk)
        if not size:
            raise Refusal("bad_audio", "there is no audio: send a file's bytes as the whole body")
        file.seek(0)

    async def _in_turn(self, job: str, file: IO[bytes], arguments: tuple[object, ...]) -> Any:
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                return await self._work(job, file, arguments)
            finally:
                if idle_s := self._limits.idle_s:
                    self._idle = asyncio.get_running_loop().call_later(idle_s, self.stop)

    async def _work(self, job: str, file: IO[bytes], arguments: tuple[object, ...]) -> Any:
        generation = await self._backend.generation()
        if not (self._process and self._process.is_alive):
            self.stop()
            self._process = _Process(self._limits.niceness, self._limits.audio_s)
        try:
            outcome = await self._process.ask(generation, job, file, arguments)
        except EOFError, OSError, pickle.UnpicklingError:
            self.stop()
            reason = "the process that analyses files has died, perhaps for lack of memory"
            raise Refusal("unavailable", reason) from None
        except asyncio.CancelledError:
            self.stop()
            raise
        if "refusal" in outcome:
            raise Refusal(*outcome["refusal"])
        if "failure" in outcome:
            raise RuntimeError(outcome["failure"])
        return outcome["value"]


async def _give_up_on(upload: Upload) -> NoReturn:
    await upload.departure()
    await asyncio.sleep(_LAST_CHANCE_S)
    raise Refusal("timeout", "the client has left")


class _Process:
    def __init__(self, niceness: int, longest_s: int) -> None:
        self._socket, far_end = socket.socketpair()
        with far_end:
            arguments = map(str, (far_end.fileno(), longest_s))
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-m", "spkd.web.job_process", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                process_group=0,  # out of the reach of Ctrl-C
            )
        # Set from here, since importing its libraries is most of a short job.
        own = os.getpriority(os.PRIO_PROCESS, 0)
        os.setpriority(os.PRIO_PROCESS, self._popen.pid, min(own + niceness, 19))

    @property
    def is_alive(self) -> bool:
        return self._popen.poll() is None

    async def ask(
        self, generation: Generation, job: str, file: IO[bytes], arguments: tuple[object, ...]
    ) -> Any:
        # One small request at a time always fits the socket's buffer, so this does not block.
        socket.send_fds(self._socket, [pickle.dumps((generation, job, arguments))], [file.fileno()])
        return await asyncio.to_thread(pickle.load, self._socket.makefile("rb"))

    def kill(self) -> None:
        self._popen.kill()
        self._socket.close()  # It stays open until a thread that is reading it has finished.
        asyncio.get_running_loop().run_in_executor(None, self._popen.wait)


def _memory_file() -> IO[bytes]:
    """Uploaded audio stays off the disk, where the system allows that."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("upload"), "w+b")
    return tempfile.TemporaryFile()
