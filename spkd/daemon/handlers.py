"""What each control request does."""

import asyncio
import time
from collections.abc import Callable
from typing import assert_never

from spkd.daemon import requests
from spkd.daemon.application import Application
from spkd.daemon.control_server import Caller
from spkd.daemon.enrollment_capture import EnrollmentCapture
from spkd.daemon.keys import Keyring, address_for_nodes
from spkd.daemon.logs import log
from spkd.daemon.memory import large_job
from spkd.voices.names import clean_name
from spkd.voices.records import ENOUGH_SPEECH_S, Enrolment, Recording
from spkd.voices.roster import Roster
from spkd.web.tokens import TokenStore
from spkd_client.errors import SpkdError
from spkd_client.wire import check_stream_name

_CANCELLED = "the enrollment was called off, and nothing is stored"
_PROGRESS_S = 0.1
_NO_AUDIO_S = 10.0  # long enough to wake a satellite and say something more


async def handle(app: Application, request: requests.Request, caller: Caller) -> object:
    home = app.settings.home
    roster, keyring, tokens = Roster(home, lambda: app.settings), Keyring(home), TokenStore(home)

    async def change[T](write: Callable[[], T]) -> T:
        result = await large_job(write)
        if roster.has_changed:
            # Not the settings: a mistake in the config file must not block the change.
            await app.reload(voices_only=True)
        return result

    def check_caller() -> None:
        if caller.has_left:
            raise SpkdError(_CANCELLED)

    async def enroll(
        name: str, recording: Callable[[], Recording], expected_id: str | None
    ) -> Enrolment:
        return await change(lambda: roster.enroll(name, [recording()], expected_id, check_caller))

    match request:
        case requests.GetStatus():
            return app.status()
        case requests.Reload(voices_only):
            loop = asyncio.get_running_loop()

            def progress(done: int, total: int) -> None:
                loop.call_soon_threadsafe(lambda: caller.report(done=done, total=total))

            return await app.reload(progress, voices_only)
        case requests.Pause() | requests.Resume():
            await app.set_paused(isinstance(request, requests.Pause))

        case requests.Speakers():
            return await asyncio.to_thread(roster.speakers)
        case requests.GetSpeaker(name):
            return await asyncio.to_thread(roster.speaker, name)
        case requests.GetAddition(name, index):
            return await asyncio.to_thread(roster.addition, name, index)
        case requests.Rename(name, new_name, expected_id):
            return await change(lambda: roster.rename(name, new_name, expected_id))
        case requests.Forget(name, expected_id):
            await change(lambda: roster.forget(name, expected_id))
        case requests.Undo(name, expected_id):
            return await change(lambda: roster.undo(name, expected_id))
        case requests.Restore(name, addition, profile):
            return await change(lambda: roster.restore(name, addition, profile))
        case requests.Reconcile(inventories, mirror):
            return await change(lambda: roster.reconcile(inventories, mirror))
        case requests.Enroll(name, recordings, expected_id):
            return await change(lambda: roster.enroll(name, recordings, expected_id))
        case requests.EnrollStream(name, stream, expected_id):
            clean_name(name)  # so that a bad name is refused before anyone speaks
            capture = await _record(app, check_stream_name(stream), caller)
            return await enroll(name, capture.recording, expected_id)
        case requests.NameGuest(stream, guest, name, expected_id, epoch):
            run = app.streams.live.get(stream)
            if run and epoch not in (None, run.epoch):
                raise SpkdError(
                    f'the stream "{stream}" has restarted, so {guest} may be someone else now; '
                    "nothing was stored"
                )
            samples = await app.dispatcher.guest_audio(stream, guest)
            return await enroll(name, lambda: Recording.of(samples, stream), expected_id)

        case requests.Nodes():
            return await asyncio.to_thread(keyring.nodes)
        case requests.AddNode(name, streams, listen, given, listen_to):
            address = address_for_nodes(given, app.settings.listen)
            credentials = await asyncio.to_thread(
                keyring.add, name, streams, listen, address, listen_to
            )
            app.refresh_keys()
            log.info("node added", node=name, streams=streams, listen=listen)
            return credentials
        case requests.RevokeNode(name):
            await asyncio.to_thread(keyring.revoke, name)
            app.refresh_keys()
            log.info("node revoked", node=name)

        case requests.Tokens():
            return await asyncio.to_thread(tokens.tokens)
        case requests.AddToken(name, scopes, streams):
            secret = await asyncio.to_thread(tokens.add, name, scopes, streams)
            app.refresh_tokens()
            log.info("token added", token=name, scopes=scopes, streams=streams)
            return secret
        case requests.RevokeToken(name):
            await asyncio.to_thread(tokens.revoke, name)
            app.refresh_tokens()
            log.info("token revoked", token=name)
        case _:
            assert_never(request)
    return None


async def _record(app: Application, stream: str, caller: Caller) -> EnrollmentCapture:
    """Keep a stream's audio until it holds enough speech, or no more comes."""
    if app.streams.paused:
        raise SpkdError("the daemon is paused and hears nothing: run `spkd resume`")
    capture, worker = EnrollmentCapture(stream), app.worker
    worker.captures += (capture,)
    log.info("recording for an enrolment", stream=stream)
    try:
        received_s, received_at = 0.0, time.monotonic()
        while capture.speech_s < ENOUGH_SPEECH_S and not capture.is_full:
            if capture.duration_s > received_s:
                received_s, received_at = capture.duration_s, time.monotonic()
            elif time.monotonic() - received_at > _NO_AUDIO_S:
                break
            await asyncio.sleep(_PROGRESS_S)
            if caller.has_left or app.streams.paused:
                raise SpkdError(_CANCELLED)
            run = app.streams.live.get(stream)
            level_db = run.level_db if run else None
            caller.report(level_db=level_db, speech_s=capture.speech_s, needed_s=ENOUGH_SPEECH_S)
    finally:
        worker.captures = tuple(other for other in worker.captures if other is not capture)
    if not capture.duration_s:
        raise SpkdError(
            f'no audio came on the stream "{stream}": `spkd status` lists the live ones'
        )
    return capture
