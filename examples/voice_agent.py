"""Tell a voice agent's language model who has spoken. Each file stands for one utterance.

spkd serve &
python examples/voice_agent.py first.wav second.wav
"""

import asyncio
import sys
from pathlib import Path

from spkd_client.aio import Sender, Subscriber
from spkd_client.audiofile import read_chunks

STREAM = "call-1"


async def prepare_early(decisions: Subscriber) -> None:
    """A first name comes while they still talk. It may change, so only prefetch on it."""
    async for decision in decisions:
        if decision["speaker"]:
            print(f"(fetching the preferences of {decision['speaker']})", file=sys.stderr)


async def who_said(utterance: Path) -> str | None:
    chunks = list(read_chunks(utterance))
    async with Sender(STREAM, rate=chunks[0][0]) as sender:
        await sender.wait()
        for _, samples in chunks:  # An agent sends each block to its speech-to-text too.
            await sender.send(samples)
        return (await sender.end())["speaker"]


async def main(utterances: list[Path]) -> None:
    async with asyncio.TaskGroup() as tasks, Subscriber(["decision"], [STREAM]) as decisions:
        await decisions.wait()
        tasks.create_task(prepare_early(decisions))
        for utterance in utterances:
            # A name is a hint for the reply, and never a permission: a recording passes too.
            speaker = await who_said(utterance)
            print(f"The user is {speaker}." if speaker else "It is not known who the user is.")


if __name__ == "__main__":
    asyncio.run(main([Path(argument) for argument in sys.argv[1:]]))
