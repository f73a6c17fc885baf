"""The asyncio clients, against a real daemon."""

import asyncio
import threading
from contextlib import suppress

import pytest

from harness.running import PATIENCE_S
from spkd_client import SpkdError
from spkd_client.aio import Sender, Subscriber
from tests import clips


def test_they_send_and_listen_at_once_and_a_cancelled_receive_loses_nothing(daemon):
    async def listen_impatiently(subscriber):
        events = []
        while not events or events[-1].get("state") != "ended":
            with suppress(TimeoutError):
                events.append(await asyncio.wait_for(subscriber.receive(), 0.0002))
        return events

    async def converse():
        threads = set()
        async with (
            Subscriber(["decision", "stream"], ["desk"]) as subscriber,
            Sender("desk", notify=lambda _: threads.add(threading.current_thread())) as sender,
        ):
            await subscriber.wait(PATIENCE_S)
            listening, run = asyncio.create_task(listen_impatiently(subscriber)), sender.run
            assert await sender.send(clips.talk("John"))
            await sender.skip(16000)
            result, events = await sender.end(PATIENCE_S), await listening
            assert await subscriber.receive(0.01) is None
        assert threads == {threading.current_thread()}
        assert [event async for event in subscriber] == []
        assert (result["speaker"], result["run"], result["dropped_s"]) == ("John", run, 1)
        numbers = [event["seq"] for event in events if event["type"] == "decision"]
        assert numbers == list(range(1, len(numbers) + 1)) and len(numbers) > 5

    asyncio.run(converse())


def test_the_event_loop_runs_while_they_wait_for_an_absent_daemon(home):
    async def wait():
        async with Sender("desk") as sender:
            waiting = asyncio.create_task(sender.wait(0.3))
            await asyncio.sleep(0)
            assert not waiting.done() and not sender.connected
            await waiting

    with pytest.raises(SpkdError, match="no daemon answers"):
        asyncio.run(wait())
