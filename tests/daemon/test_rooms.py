"""Real meetings and a television, through `spkd push` and a daemon with the neural engine."""

import json

import numpy as np

from harness.running import Daemon, events_until
from spkd.daemon.pcm_decoder import decode_pcm
from spkd.dsp import RATE
from spkd.waveform import read_audio
from spkd_client.pcm import encode_pcm
from tests import clips
from tests.command import finish, start
from tests.core.driving import over_television, trimmed
from tests.daemon.peers import story


def test_push_gives_the_events_that_label_prints(home, speech, model, tmp_path):
    def joined(folder):
        return np.concatenate([read_audio(path, RATE) for path in sorted(folder.iterdir())[:2]])

    member, presenter = sorted((speech / "enroll").iterdir())[:2]
    command = trimmed(joined(speech / "test" / member.name))[: 2 * RATE]
    television = decode_pcm(encode_pcm(over_television(command, joined(presenter))))
    files = [clips.write(tmp_path / "television.wav", television, subtype="FLOAT")]
    files += sorted((speech / "meetings").glob("*.flac"))[::2]
    with Daemon(home, env={"SPKD_MODEL": str(model)}) as daemon:
        daemon.spkd("enroll", "Ada", *member.iterdir(), check=True)
        lines = daemon.spkd("label", "--json", *files, check=True).stdout.splitlines()
        printed = [json.loads(line) for line in lines]
        with daemon.subscriber(["decision", "turn", "stream"]) as events:
            pushes = [start("push", path) for path in files]
            published = [e for _ in files for e in events_until(events, 90, state="ended")]
        assert {finish(push).status for push in pushes} == {0}
    for path in files:
        assert story(published, path.stem) == story(printed, path.stem)
    turns = [event for event in printed if event["type"] == "turn"]
    assert {turn["stream"] for turn in turns if turn["speaker"]} == {"television"}
    assert any(turn["guest"] for turn in turns)
