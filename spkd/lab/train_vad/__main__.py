"""python -m spkd.lab.train_vad BACKGROUND TEACHER OUTPUT [SOUNDS...]

BACKGROUND holds `speech`, `noise` and `rooms`. TEACHER is pyannote's segmentation-3.0 as ONNX,
which labels the speech. Each of SOUNDS is a folder of one kind of sound, such as music.
"""

import sys
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

from spkd.diarize.segmentation import MODEL_FIELD, MODEL_HOP, WINDOW
from spkd.dsp import HOP, RATE, Floats, augment
from spkd.dsp.frames import to_blocks
from spkd.dsp.gate import gate, new_history
from spkd.dsp.speech_network import log_mels
from spkd.lab.corpus import read_folder, read_noises, read_rooms
from spkd.lab.train_vad.fit import fit
from spkd.lab.train_vad.scenes import Labelled, Sources
from spkd.voices.files import speaker_folders

_SCENES = 10_000


def labelled(teacher: InferenceSession, samples: Floats) -> Labelled:
    samples = augment.levelled(samples[:WINDOW])
    [[classes]] = teacher.run(None, {teacher.get_inputs()[0].name: samples[None, None]})
    frames = (np.arange(len(samples) // HOP) * HOP - MODEL_FIELD // 2) // MODEL_HOP
    return samples, np.exp(classes[:, 0]).take(frames + 1, mode="clip") < 0.5


def main(background: Path, model: Path, output: Path, *folders: Path) -> None:
    teacher, rng = InferenceSession(model), np.random.default_rng(0)
    recordings = (x for own in speaker_folders(background / "speech") for x in read_folder(own)[:2])
    sources = Sources(
        [labelled(teacher, samples) for samples in recordings if len(samples) > RATE],
        [read_noises(folder) for folder in (background / "noise", *folders)],
        read_rooms(background / "rooms"),
    )
    mels, labels = [], []
    for _ in range(_SCENES):
        samples, shares = sources.scene(rng)
        blocks, _ = gate(to_blocks(samples)[None], new_history()[None])
        mels.append(log_mels(blocks.power, blocks.peak).astype(np.float16))
        labels.append(shares)
    network = fit(np.array(mels), np.array(labels, np.float32))
    arrays = {name: array.astype(np.float16) for name, array in vars(network).items()}
    np.savez(output, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
