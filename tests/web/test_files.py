"""Questions about a file, and changes to the voices, over HTTP."""

import json
import signal
import socket
from contextlib import ExitStack
from urllib.parse import quote

import numpy as np
import psutil
import pytest

from harness.running import eventually
from spkd import demo
from spkd.api import Voices
from spkd.diarize.diarizer import Diarizer
from spkd.dsp import RATE
from spkd.web.backend import Generation
from spkd.web.job_process import Jobs
from spkd.web.limits import CLIPS
from spkd_client.pcm import encode_pcm
from tests import clips
from tests.command import run
from tests.web.calls import audio_file, refusal, until

JOHN = demo.sentences("John")[0]


def job_processes(daemon):
    return psutil.Process(daemon.process.pid).children()


@pytest.mark.parametrize("command", ["identify", "verify"])
def test_an_answer_is_the_commands(api, command):
    words = [command, *["john"] * (command == "verify")]
    for file in (JOHN, demo.sentences("Cori")[0]):
        answer = api.post("/v1/" + "/".join(words), content=file.read_bytes()).json()
        assert answer.pop("warnings") == []
        assert [answer | {"file": str(file)}] == run(*words, file, "--json").objects
        assert (answer["state"] == "known") == (file == JOHN)


def test_a_recording_has_the_commands_turns_and_a_guest_can_be_enrolled_from_it(manager, tmp_path):
    file = clips.write(tmp_path / "upload.wav", clips.taking_turns("John", "Cori", rounds=4))
    body = file.read_bytes()
    answer = manager.post("/v1/diarize", content=body).json()
    assert answer["turns"] == run("diarize", file, "--json").objects
    [at] = answer["guests"].values()
    manager.post("/v1/speakers/Cori", params={"at": at}, content=body).raise_for_status()
    turns = manager.post("/v1/diarize?speakers=2", content=body).json()["turns"]
    assert {turn["speaker"] for turn in turns} == {"John", "Cori"}

    assert refusal(manager.post("/v1/speakers/Ada?at=999", content=body)) == (422, "refused")
    for path in ("diarize?speakers=0", "speakers/Ada?at=nan", "speakers/Ada?speakers=2"):
        assert refusal(manager.post(f"/v1/{path}", content=body)) == (400, "bad_message")


def test_whoever_is_forgotten_while_a_recording_is_diarized_is_not_named(enrolled, monkeypatch):
    def chunks_then_forget(*arguments):
        monkeypatch.setattr(Diarizer, "chunks", chunks)
        Voices().forget("John")
        return chunks(*arguments)

    chunks = Diarizer.chunks
    monkeypatch.setattr(Diarizer, "chunks", chunks_then_forget)
    answer = Jobs(Generation(0, 1, None), CLIPS.audio_s).diarize(JOHN, None)
    assert answer["turns"] and "John" not in json.dumps(answer)


def test_a_stuck_recording_delays_no_other_answer(served, api):
    body = JOHN.read_bytes()
    api.post("/v1/diarize", content=body).raise_for_status()
    [process] = (each for each in job_processes(served) if each.nice() == 19)
    process.send_signal(signal.SIGSTOP)
    with api.begin("/v1/diarize", len(body), body):
        assert api.post("/v1/identify", content=body).json()["speaker"] == "John"
        process.send_signal(signal.SIGCONT)


def test_damage_is_reported_beside_the_answer(api):
    whole = audio_file(clips.talk("John"), format="FLAC")
    answer = api.post("/v1/identify", content=whole[: len(whole) // 2]).json()
    assert answer["speaker"] == "John"
    assert answer["warnings"][0].startswith("the body is damaged or cut off")


def test_what_is_not_audio_is_refused(api):
    for body in (b"", b"hello", JOHN.read_bytes()[:40]):
        assert refusal(answer := api.post("/v1/identify", content=body)) == (422, "bad_audio")
        assert "/dev/fd" not in answer.text
    form = api.post("/v1/identify", files={"file": JOHN.read_bytes()})
    assert "--data-binary" in form.json()["reason"]
    assert refusal(api.post("/v1/verify/Jon", content=b"x")) == (404, "not_found")
    assert refusal(api.post("/v1/verify/%FF", content=b"x")) == (400, "bad_name")
    assert refusal(api.get("/v1/identify")) == (405, "bad_method")
    assert refusal(api.get("/v1/nothing")) == (404, "not_found")


def test_a_playlist_opens_nothing(api):
    with socket.create_server(("127.0.0.1", 0)) as server:
        for target in (f"http://127.0.0.1:{server.getsockname()[1]}/a.wav", JOHN):
            for playlist in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
            ):
                assert refusal(api.post("/v1/identify", content=playlist)) == (422, "bad_audio")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_too_much_audio_is_refused(api):
    with api.begin("/v1/identify", CLIPS.body_bytes + 1) as unsent:
        assert unsent.getresponse().status == 413
    unannounced = (bytes(2**20) for _ in range(1 + (CLIPS.body_bytes >> 20)))
    assert refusal(api.post("/v1/identify", content=unannounced)) == (413, "too_large")
    long = audio_file(np.zeros(8000 * (CLIPS.audio_s + 2), np.int16), 8000, "FLAC")
    assert "longer than 10 minutes" in api.post("/v1/identify", content=long).json()["reason"]


def test_waiting_work_is_limited_and_those_who_leave_give_up_their_place(api):
    def status():
        return api.post("/v1/identify", content=b"x").status_code

    with ExitStack() as waiting:
        for _ in range(CLIPS.waiting):
            waiting.enter_context(api.begin("/v1/identify", 2, b"x"))
        eventually(lambda: status() == 503)
        assert api.post("/v1/identify", content=b"x").headers["Retry-After"] == "1"
    eventually(lambda: status() == 422)


def test_a_stuck_job_delays_no_stream_and_ends_when_its_client_leaves(served, api):
    body = JOHN.read_bytes()
    api.post("/v1/identify", content=body).raise_for_status()
    for process in (stuck := job_processes(served)):
        assert process.nice() > psutil.Process(served.process.pid).nice()
        process.send_signal(signal.SIGSTOP)
    with api.begin("/v1/identify", len(body), body), api.socket("/v1/streams/live") as live:
        live.send(encode_pcm(clips.talk("Linda", 2)))
        live.send("end")
        assert until(live, type="result")[-1]["speaker"] == "Linda"
    eventually(lambda: not all(process.is_running() for process in stuck))
    for process in job_processes(served):
        process.send_signal(signal.SIGCONT)
    assert api.post("/v1/identify", content=body).json()["speaker"] == "John"


def test_each_change_to_the_voices_is_live_when_it_is_answered(manager):
    def who():
        return manager.post("/v1/identify", content=audio_file(clips.talk("Cori"))).json()

    name = "Zoë /?#% <b>"
    path = f"/v1/speakers/{quote(name, safe='')}"
    enrolment = manager.post(path, content=demo.enrolment("Cori").read_bytes()).json()
    assert who()["speaker"] == enrolment["name"] == name
    assert [each["name"] for each in manager.get("/v1/speakers").json()] == ["John", "Linda", name]

    more = manager.post(path, content=demo.sentences("Cori")[5].read_bytes()).json()
    assert manager.get(path).json()["last_addition"] == more["addition"]
    stale = {"expected_id": enrolment["addition"]}
    assert refusal(manager.post(f"{path}/undo", params=stale)) == (422, "refused")
    assert manager.post(f"{path}/undo").json()["additions"] == 1

    assert manager.patch(path, json={"name": "Cori"}).json()["id"] == enrolment["id"]
    assert who()["speaker"] == "Cori"
    assert manager.delete("/v1/speakers/cori").status_code == 204
    assert "Cori" not in json.dumps(who())
    assert refusal(manager.post("/v1/verify/Cori", content=b"x")) == (404, "not_found")


def test_a_bad_change_is_refused(manager):
    silence = audio_file(np.zeros(5 * RATE))
    assert refusal(manager.post("/v1/speakers/Ada", content=silence)) == (422, "refused")
    assert refusal(manager.post("/v1/speakers/unknown", content=silence)) == (422, "refused")
    assert refusal(manager.delete("/v1/speakers/Ada")) == (404, "not_found")
    assert refusal(manager.patch("/v1/speakers/John", json={"name": "linda"})) == (422, "refused")
    for body in ("", "[", "[" * 5000, '{"name": 1}', '{"name": "\\ud800"}'):
        assert refusal(manager.patch("/v1/speakers/John", content=body)) == (400, "bad_message")
    assert refusal(manager.patch("/v1/speakers/John", content=" " * 2**15)) == (413, "too_large")
    assert [each["name"] for each in manager.get("/v1/speakers").json()] == ["John", "Linda"]
