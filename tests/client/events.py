"""Events as the daemon publishes them, for a stream whose clock began at EPOCH."""

EPOCH = 1_000_000


def _event(type, t, stream="mic", run=1, epoch=EPOCH, **fields):
    return {"type": type, "time": epoch + t, "stream": stream, "run": run, **fields}


def decision(t, speaker=None, state="known", guest=None, **fields):
    return _event("decision", t, state=state, speaker=speaker, guest=guest, **fields) | {
        "t": t,
        "confidence": 0.9,
    }


def turn(start, end, speaker, guest=None, **fields):
    answer = {"state": "known" if speaker else "unknown", "speaker": speaker, "guest": guest}
    return _event("turn", end, start=start, end=end, confidence=0.9, **answer | fields)


def stream_event(t, state, epoch=EPOCH, **fields):
    return _event("stream", t, state=state, epoch=epoch, **fields) | {"t": t, "epoch": epoch}


def status(t=0, streams=("mic",), **fields):
    health = {"engine": "gmm", "speakers": 2, "paused": False, "microphone": None, "started": 1}
    return {"type": "status", "time": EPOCH + t, "streams": list(streams), **health, **fields}
