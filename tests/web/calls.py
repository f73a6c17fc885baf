"""What the API's tests send, and how they read its answers."""

import io
import json

import pytest
import soundfile
from websockets import ConnectionClosed

from harness.running import PATIENCE_S
from spkd.dsp import RATE


def audio_file(samples, rate=RATE, format="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, format=format)
    return file.getvalue()


def refusal(response):
    """The status and the code. There must be a reason too."""
    problem = response.json() if hasattr(response, "json") else json.loads(response.body)
    assert problem.keys() == {"code", "reason"} and problem["reason"]
    return response.status_code, problem["code"]


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        until(socket, type="nothing")
    return closed.value.rcvd.code


def until(socket, **fields):
    """A WebSocket's messages up to and including the first that has these fields."""
    messages = [json.loads(socket.recv(PATIENCE_S))]
    while not fields.items() <= messages[-1].items():
        messages.append(json.loads(socket.recv(PATIENCE_S)))
    return messages
