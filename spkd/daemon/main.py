"""Start the daemon, handle its signals, and shut it down."""

import asyncio
import gc
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import Any

from spkd.daemon import memory, sd_notify
from spkd.daemon.application import Application, build_recogniser
from spkd.daemon.control_server import serving_control
from spkd.daemon.endpoints import Listeners, open_endpoints
from spkd.daemon.handlers import handle
from spkd.daemon.listeners import claim, unix_listener
from spkd.daemon.log_output import nonblocking_stderr
from spkd.daemon.logs import configure_logs, log
from spkd.daemon.sockets import Sockets
from spkd.settings import Settings
from spkd_client.errors import SpkdError

# A thread waits this long for the GIL, many times in each decision. At Python's default of 5 ms,
# a reload in the background would delay decisions.
_SWITCH_INTERVAL_S = 0.0005
# At Python's default of 700, the garbage collector would run several times in each large batch.
_ALLOCATIONS_PER_COLLECTION = 20_000


def serve(read_settings: Callable[[], Settings]) -> None:
    """Serve until SIGTERM or SIGINT. `read_settings` is called again on each SIGHUP."""
    settings = read_settings()
    os.umask(0o077)
    memory.use_one_heap()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # The usual 1,024 descriptors are fewer than the nodes that one core can hold.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with nonblocking_stderr():
        configure_logs(settings.log_level)
        with claim(settings.home):
            asyncio.run(_serve(settings, read_settings))
        log.info("stopped")


async def _serve(settings: Settings, read_settings: Callable[[], Settings]) -> None:
    wake, stopping, hangup = asyncio.Event(), asyncio.Event(), asyncio.Event()
    handlers = {signal.SIGTERM: stopping, signal.SIGINT: stopping, signal.SIGHUP: hangup}
    for number, event in handlers.items():
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, handlers)  # `spkd serve` blocked them until now

    try:
        with ExitStack() as cleanup:
            # Bound before the voices are read, so that a command that changes them meanwhile
            # finds a daemon to notify. The others come after, or audio would queue up in them.
            control = cleanup.enter_context(unix_listener(settings.home.control, settings.home))
            recogniser = await memory.large_job(partial(build_recogniser, settings, stopping))
            listeners = open_endpoints(settings, cleanup)
            sockets = Sockets(settings, listeners, cleanup, wake.set)
            app = Application(settings, read_settings, recogniser, sockets, wake, stopping)
            del recogniser  # so that a reload can free it
            await _run(app, control, listeners, stopping, hangup)
    except SpkdError:
        if not stopping.is_set():
            raise
    finally:
        stopping.set()
        # A second signal must not abort the exit.
        signal.pthread_sigmask(signal.SIG_BLOCK, handlers)


async def _run(
    app: Application,
    control: socket.socket,
    listeners: Listeners,
    stopping: asyncio.Event,
    hangup: asyncio.Event,
) -> None:
    async with AsyncExitStack() as cleanup:
        for listener in listeners["metrics"]:
            from spkd.daemon.metrics import serving_metrics  # most daemons need no web server

            cleanup.enter_context(serving_metrics(listener, app.status))
        for listener in listeners["http"]:
            from spkd.daemon.http import serving_http

            await cleanup.enter_async_context(serving_http(listener, app))
        cleanup.push_async_callback(app.microphone.use, None)
        gc.freeze()  # Collections need not visit the libraries, which would take tens of ms.
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        await app.start()
        dispatcher = asyncio.create_task(app.dispatcher.run())
        try:
            async with serving_control(control, partial(handle, app)):
                others: list[asyncio.Future[Any]] = [
                    asyncio.create_task(stopping.wait()),
                    asyncio.create_task(_reload_on(hangup, app)),
                    app.microphone.failure,
                ]
                done, _ = await asyncio.wait(
                    [dispatcher, *others], return_when=asyncio.FIRST_COMPLETED
                )
                sd_notify.stopping()
                for other in others:
                    other.cancel()
                for ended in done:
                    ended.result()
        finally:
            app.dispatcher.stop()
            await dispatcher


async def _reload_on(hangup: asyncio.Event, app: Application) -> None:
    """However many signals come during one reload, they make one more."""
    while True:
        await hangup.wait()
        hangup.clear()
        with suppress(SpkdError):  # It is in the log and the status.
            await app.reload()
