"""The asyncio plumbing of the dashboard and the bridges."""

import asyncio
import errno
import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from spkd_client.aio import Subscriber
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields

_QUIET_S = 0.25
_PORT_FAULTS = (errno.EADDRINUSE, errno.EACCES)


def run_until_stopped(work: Coroutine[None, None, object]) -> None:
    """Ctrl-C, SIGTERM and SIGHUP cancel the work, which is its normal end."""

    async def main() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())


async def race(*jobs: Coroutine[None, None, object]) -> Any:
    """Run jobs until one ends, and return its result or raise its failure, unwrapped."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return done.pop().result()


async def forward_events(
    subscriber: Subscriber, on_event: Callable[[Fields], object], on_absence: Callable[[], object]
) -> None:
    """Pass on each event. While the daemon is away, call `on_absence` several times a second."""
    while True:
        if event := await subscriber.receive(_QUIET_S):
            on_event(event)
        elif not subscriber.connected:
            on_absence()


@contextmanager
def binding(host: str, port: int) -> Iterator[None]:
    """Explain a failure of the block to open a port."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such address"
        remedy = "choose another --port" if number in _PORT_FAULTS else "name one of this machine"
        raise SpkdError(f"cannot listen on {host}, port {port} ({cause}): {remedy}") from None
