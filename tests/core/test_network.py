"""Other networks, the 8-bit copy, and the second hearing of a doubtful turn."""

import kaldi_native_fbank
import numpy as np
import onnx
import pytest

from spkd.dsp import RATE
from spkd.dsp.augment import add_noise, white_noise
from spkd.dsp.voicing import analyse
from spkd.engines import quantise, runtime
from spkd.engines.enrolment import speech_in
from spkd.engines.network import Network
from spkd.engines.prototypes import unit
from spkd.tracking import second_hearing
from spkd_client.errors import SpkdError
from tests import clips
from tests.core.hearing import events, held


def pieces_of(net, samples):
    return [batch.features for batch in speech_in(net.filter_banks, samples, 5)]


def test_the_copy_agrees_with_the_original_on_real_speech(model, people, monkeypatch):
    copy = Network(model)
    monkeypatch.setattr(runtime, "_FAITHFUL", 1)
    original = Network(model)
    pieces = [piece for person in people[:8] for piece in pieces_of(copy, person.tests[0])]
    cosines = np.vecdot(copy.embed(pieces, live=True), original.embed(pieces, live=True))
    assert 0.975 < cosines.mean() < 0.9999
    assert (copy.embed(pieces[:1]) == original.embed(pieces[:1])).all()


def test_pooling_once_changes_nothing_in_a_short_piece(model):
    pruned, banks = onnx.load(model), np.random.default_rng(0).random((2, 60, 80), np.float32)
    quantise._pool_once(pruned.graph)
    assert "AveragePool" not in {node.op_type for node in pruned.graph.node}
    before, after = (
        runtime.open_session(each).run(None, {"x": banks})
        for each in (model, pruned.SerializeToString())
    )
    np.testing.assert_allclose(after, before, atol=1e-3)


def test_the_copy_is_made_once_and_again_if_it_is_damaged(model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = Network(model)
    pieces = pieces_of(first, clips.talk("John", 1))
    [kept] = (tmp_path / "spkd").iterdir()
    made = kept.stat().st_ino
    assert (Network(model).embed(pieces, live=True) == first.embed(pieces, live=True)).all()
    assert kept.stat().st_ino == made
    kept.write_bytes(kept.read_bytes()[:1000])
    assert (Network(model).embed(pieces, live=True) == first.embed(pieces, live=True)).all()


def tiny_model(path, name="x", batch=None, **metadata):
    """Its embedding is the first frame that it is given."""
    first = onnx.helper.make_tensor("first", onnx.TensorProto.INT64, [], [0])
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Gather", [name, "first"], ["out"], axis=1)],
        "tiny",
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [batch, None, 80])],
        [onnx.helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [batch, 80])],
        [first],
    )
    made = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 13)]
    )
    onnx.helper.set_model_props(made, metadata)
    onnx.save(made, path)
    return path


@pytest.mark.parametrize(
    ("options", "window", "scale", "removes_mean"),
    [
        ({}, "povey", 1, True),
        ({"normalize_samples": "0"}, "povey", 32768, True),
        ({"feature_normalize_type": ""}, "povey", 1, False),
        ({"name": "feats", "feature_normalize_type": ""}, "hamming", 32768, True),
    ],
)
def test_a_model_gets_the_front_end_that_it_names(tmp_path, options, window, scale, removes_mean):
    samples = clips.talk("John", 1)[: 2 * RATE]
    samples = add_noise(samples, white_noise(len(samples), np.random.default_rng(0)), 40)
    net = Network(tiny_model(tmp_path / "tiny.onnx", **options))
    ours = net.filter_banks(analyse(samples)).reshape(-1, 80)[2:]
    settings = kaldi_native_fbank.FbankOptions()
    settings.frame_opts.dither, settings.frame_opts.window_type = 0, window
    settings.mel_opts.num_bins = 80
    kaldi = kaldi_native_fbank.OnlineFbank(settings)
    kaldi.accept_waveform(RATE, (samples[80:] * scale).tolist())  # Our third frame begins there.
    theirs = np.array([kaldi.get_frame(i) for i in range(len(ours))])
    np.testing.assert_allclose(ours, theirs, atol=0.01)
    expected = unit(theirs[0] - theirs.mean(axis=0) * removes_mean)
    np.testing.assert_allclose(net.embed([ours[None]])[0], expected, atol=0.001)


@pytest.mark.parametrize("options", [{"framework": "nemo"}, {"sample_rate": "8000"}, {"batch": 1}])
def test_a_model_that_cannot_be_run_is_refused(tmp_path, options):
    with pytest.raises(SpkdError, match="is not a speaker model that spkd can run"):
        Network(tiny_model(tmp_path / "tiny.onnx", **options))


def test_even_doubtful_speech_passes_the_network_less_than_twice(neural, people, monkeypatch):
    members, rng, heard = people[:6], np.random.default_rng(0), []
    recogniser = neural.knowing(*(neural.voice(p.name, p.enrolment) for p in members))
    samples = np.concatenate([p.tests[i][: 4 * RATE] for i in range(2) for p in members])
    hear = recogniser.gallery.hear
    monkeypatch.setattr(recogniser.gallery, "hear", lambda b: heard.extend(b) or hear(b))
    events(recogniser, add_noise(samples, white_noise(len(samples), rng), 5))
    assert sum(pieces.audible.size for pieces in heard) < 2 * len(samples) / 160


def test_a_second_hearing_names_more_people_in_noise(neural, people, monkeypatch):
    members, rng = people[:6], np.random.default_rng(0)
    recogniser = neural.knowing(*(neural.voice(p.name, p.enrolment) for p in members))
    turns = [(p.name, test[: 3 * RATE]) for p in members for test in p.tests[:5]]
    turns = [(name, add_noise(x, white_noise(len(x), rng), 5)) for name, x in turns]

    def named():
        heard = [(name, events(recogniser, samples)) for name, samples in turns]
        return sum(held(found, t)["speaker"] == n for n, found in heard for t in (1.9, 2.4, 2.9))

    twice = named()
    monkeypatch.setattr(second_hearing, "_AT_BLOCKS", ())
    assert twice > named()
