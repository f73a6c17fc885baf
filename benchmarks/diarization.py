"""`spkd diarize` beside sherpa-onnx: python -m benchmarks.diarization DATA SEGMENTATION_MODEL

DATA holds speech/dev and models/campplus-zh-en.onnx. The table comes out as Markdown. It needs
`taskset`, and the `bench` and `report` extras.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import click
import numpy as np
import onnx
import psutil
import sherpa_onnx
import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate

from benchmarks.workload import PINNED, Workload
from spkd.dsp import HOP, RATE, augment
from spkd.lab.corpus import read_noises
from spkd.waveform import read_audio

STAGED_S = 75  # The eight staged meetings are ten minutes of talk.
THRESHOLDS = 0.5, 0.7, 0.9, 1.1
SETUPS = {
    "both models": ("neural", True),
    "`neural` alone": ("neural", False),
    "`gmm` and segmentation": ("gmm", True),
    "`gmm` alone": ("gmm", False),
}
# What sherpa-onnx expects to find in the segmentation model's file.
METADATA = {
    "sample_rate": RATE,
    "window_size": 10 * RATE,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}


def references(folder):
    for path in sorted(folder.glob("*.rttm")):
        [reference] = load_rttm(path).values()
        yield path, reference


def real(workload):
    for path, reference in references(workload.data / "speech/dev/meetings"):
        yield read_audio(path.with_suffix(".flac"), RATE), reference


def staged(workload):
    """Read speech on the turns of real meetings, in a measured room with noise 25 dB down."""
    dev, rng = workload.data / "speech/dev", np.random.default_rng(0)
    rooms, noises = read_noises(dev / "rooms"), read_noises(dev / "noise")
    people = iter(rng.permutation(workload.members))
    for number, (_, whole) in enumerate(references(dev / "turn-taking")):
        reference, mix = whole.crop(Segment(0, STAGED_S)), np.zeros(STAGED_S * RATE, np.float32)
        for label in reference.labels():
            talks = np.zeros(len(mix), bool)
            for turn in reference.label_timeline(label):
                talks[round(turn.start * RATE) : round(turn.end * RATE)] = True
            speech = np.concatenate([without_pauses(test) for test in next(people).tests])
            mix[talks] += np.resize(speech, talks.sum()) * rng.uniform(0.6, 1.6)
        mix = augment.convolve(mix, rooms[number % len(rooms)])[: len(mix)]
        noise = augment.excerpt(noises[number // 2 % len(noises)], len(mix), rng)
        yield augment.levelled(augment.add_noise(mix, noise, 25)).clip(-1, 1), reference


def without_pauses(samples):
    frames = augment.levelled(samples)[: len(samples) // HOP * HOP].reshape(-1, HOP)
    is_loud = frames.std(axis=1) > frames.std() / 10
    return frames[np.convolve(is_loud, np.ones(20), "same") > 0].ravel()


def error(meetings, found):
    """Missed, false and confused speech, in percent. Overlap counts, and there is no collar."""
    metric = DiarizationErrorRate()
    for (samples, reference), turns in zip(meetings, found, strict=True):
        hypothesis = Annotation()
        for track, (start, end, label) in enumerate(turns):
            hypothesis[Segment(start, end), track] = label
        metric(reference, hypothesis, uem=Timeline([Segment(0, len(samples) / RATE)]))
    return 100 * abs(metric)


def spkd(env, path):
    """The turns, and the CPU seconds and peak MB of the whole command."""
    command = [*PINNED, "diarize", "--json", path]
    with tempfile.TemporaryFile() as out:
        process = psutil.Popen(command, env=os.environ | env, stdout=out, stderr=subprocess.DEVNULL)
        peak = 0  # It is sampled, since the kernel's own figure starts from that of this process.
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        cpu = process.cpu_times()
        assert process.wait() == 0, command
        out.seek(0)
        turns = [json.loads(line) for line in out]
    found = [(turn["start"], turn["end"], turn["guest"] or turn["state"]) for turn in turns]
    return found, cpu.user + cpu.system, peak / 1e6


def spkd_row(workload, env, sets, talk):
    def run(samples, times=1):
        with soundfile.SoundFile(path := workload.work / "meeting.wav", "w", RATE, 1) as file:
            for _ in range(times):
                file.write(samples)
        return spkd(env, path)

    errors = [error(meetings, [run(x)[0] for x, _ in meetings]) for meetings in sets]
    yield from (f"{each:.1f}%" for each in errors)
    yield f"{run(talk)[1]:.1f} s"
    if env["SPKD_SEGMENTATION"] and env["SPKD_ENGINE"] == "neural":
        yield "{:.0f} s, {:.0f} MB".format(*run(talk, 18)[1:])


def peer_row(workload, segmentation, sets, thresholds):
    """With the threshold that is best on the real meetings. The time is for the staged ones."""
    model = onnx.load(segmentation)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in METADATA.items()})
    onnx.save(model, path := workload.work / "segmentation.onnx")

    def diarizer(threshold):
        pyannote = sherpa_onnx.OfflineSpeakerSegmentationPyannoteModelConfig(str(path))
        config = sherpa_onnx.OfflineSpeakerDiarizationConfig(
            segmentation=sherpa_onnx.OfflineSpeakerSegmentationModelConfig(pyannote),
            embedding=sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(workload.model)),
            clustering=sherpa_onnx.FastClusteringConfig(threshold=threshold),
        )
        peer = sherpa_onnx.OfflineSpeakerDiarization(config)
        return lambda x: [(t.start, t.end, t.speaker) for t in peer.process(x).sort_by_start_time()]

    def errors(meetings, threshold):
        peer = diarizer(threshold)
        return error(meetings, [peer(samples) for samples, _ in meetings])

    least, best = min((errors(sets[0], threshold), threshold) for threshold in thresholds)
    yield f"{least:.1f}% (threshold {best})"
    began = time.process_time()
    yield f"{errors(sets[1], best):.1f}%"
    yield f"{time.process_time() - began:.1f} s"


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("segmentation", type=click.Path(exists=True, resolve_path=True))
@click.option("--only", type=click.Choice(["spkd", "peer"]))
@click.option("--threshold", "thresholds", multiple=True, default=THRESHOLDS, help="For the peer.")
def main(data, segmentation, only, thresholds):
    def show(name, cells):
        print(f"| {name} |", *(f"{cell} |" for cell in [*cells, ""][:4]), flush=True)

    with tempfile.TemporaryDirectory() as folder:
        workload = Workload(data, Path(folder))
        sets = list(real(workload)), list(staged(workload))
        talk = np.concatenate([samples for samples, _ in sets[1]])
        print("| | error, real | error, staged | CPU, 10 min | CPU and memory, 3 h |")
        print("|---" * 5 + "|")
        for name, (engine, is_segmented) in SETUPS.items() if only != "peer" else ():
            env = {
                "SPKD_HOME": folder,
                "SPKD_ENGINE": engine,
                "SPKD_MODEL": str(workload.model),
                "SPKD_SEGMENTATION": segmentation * is_segmented,
            }
            show(f"spkd, {name}", spkd_row(workload, env, sets, talk))
        if only != "spkd":
            show("sherpa-onnx, both models", peer_row(workload, segmentation, sets, thresholds))


if __name__ == "__main__":
    main()
