"""Choose between a network and its 8-bit copy, by their agreement and speed on this processor."""

import io
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from onnxruntime import InferenceSession

from spkd.dsp import RATE, Floats
from spkd.dsp.augment import random_place
from spkd.engines import MODELS
from spkd.engines.enrolment import speech_in
from spkd.engines.network import MELS
from spkd.engines.prototypes import unit
from spkd.model_files.manifest import Description
from spkd.model_files.runtime import cause_of, open_session, run
from spkd.waveform import read_audio

RECIPE = 3  # raise it with any change to the quantising, the sample speech or the choice
_SHORT_FRAMES, _LONG_FRAMES = 50, 400  # the usual input, and the longest
_TRIAL_SEGMENTS = 6
_TIMING_ROUNDS = 3
_MIN_COSINE = 0.96  # the mean between the copy's embeddings and the original's, both centred


class Selection(msgspec.Struct, frozen=True):
    description: Description
    copy: bytes | None = None  # the 8-bit model, if it is the one to run
    avoid_overflow: bool = False
    failure: str | None = None  # why there is no usable copy


def select(
    path: Path, original: InferenceSession, description: Description, scratch: Path
) -> Selection:
    """This takes several seconds. `scratch` is a folder for the quantiser's temporary files."""
    segments = _sample_segments(original, description)
    short = segments[:: len(segments) // _TRIAL_SEGMENTS]
    long = segments.reshape(-1, MELS)[: 2 * _LONG_FRAMES].reshape(2, -1, MELS)
    expected = [run(original, trial) for trial in (short, long)]
    try:
        if not (copy := _quantise(path, segments, description.manifest.rewrites, scratch)):
            return Selection(description)
        for avoid_overflow in (False, True):
            session = open_session(copy, avoid_overflow)
            if _agree([run(session, trial) for trial in (short, long)], expected):
                if _is_faster(session, original, short):
                    return Selection(description, copy, avoid_overflow)
                return Selection(description)
    except Exception as error:  # The runtime's errors share no other base.
        return Selection(description, failure=cause_of(error))
    return Selection(description, failure="its embeddings differ from the original's")


def _sample_segments(original: InferenceSession, description: Description) -> Floats:
    """Typical inputs: a sentence in each of the demo's voices, clean and twice augmented."""
    network = description.network(partial(run, original))
    rng, clips = np.random.default_rng(0), sorted(MODELS.parent.glob("demo/clips/*-1.opus"))
    spoken = [read_audio(clip, RATE) for clip in clips]
    spoken += [random_place(samples, rng) for samples in spoken * 2]
    batches = [batch for x in spoken for batch in speech_in(network.filter_banks, x, 6)]
    banks = np.concatenate([batch.features[:, :_SHORT_FRAMES] for batch in batches])
    return network.centred(banks)


def _quantise(path: Path, segments: Floats, rewrites: tuple[str, ...], scratch: Path) -> bytes:
    """In a process of its own, so that its memory, logging and crashes stay out of the daemon."""
    np.save(calibration_data := io.BytesIO(), segments)
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("quantise.py"), path, *rewrites],
        input=calibration_data.getvalue(),
        capture_output=True,
        env=os.environ | {"TMPDIR": str(scratch)},
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(last_line or f"the quantiser ended with status {done.returncode}")
    return done.stdout


def _agree(found: list[Floats], expected: list[Floats]) -> bool:
    centre = expected[0].mean(axis=0)
    return all(
        np.vecdot(unit(ours - centre), unit(theirs - centre)).mean() > _MIN_COSINE
        for ours, theirs in zip(found, expected, strict=True)
    )


def _is_faster(copy: InferenceSession, original: InferenceSession, banks: Floats) -> bool:
    """By this thread's processor time, on which other load has little effect."""

    def seconds(session: InferenceSession) -> float:
        began = time.thread_time()
        run(session, banks)
        return time.thread_time() - began

    times = [(seconds(copy), seconds(original)) for _ in range(_TIMING_ROUNDS)]
    return bool(np.less(*np.min(times, axis=0)))
