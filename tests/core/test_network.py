"""A network's front end and manifest, and the choice between it and its 8-bit copy."""

from functools import partial

import kaldi_native_fbank
import numpy as np
import pytest

from spkd import Voices
from spkd.dsp import RATE
from spkd.dsp.augment import add_noise, white_noise
from spkd.dsp.vad import analyse
from spkd.engines.enrolment import speech_in
from spkd.engines.prototypes import unit
from spkd.model_files import manifest_path, selection
from spkd.model_files.loading import load_engine
from spkd.model_files.manifest import describe
from spkd.model_files.networks import open_network
from spkd.model_files.runtime import open_session, run
from spkd_client.errors import SpkdError
from tests import clips
from tests.tiny_model import tiny_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "spkd"


@pytest.fixture
def original(model):
    return open_session(model)


@pytest.mark.parametrize("blocks", [5, 40])
def test_the_copy_agrees_with_the_original_on_real_speech(model, original, people, blocks):
    copy, chosen = open_network(model)
    assert chosen.failure is None
    exact = chosen.description.network(partial(run, original))
    spoken = [person.enrolment[0][: 5 * RATE] for person in people[:6]]
    banks = [b.features[:, :400] for x in spoken for b in speech_in(copy.filter_banks, x, blocks)]
    assert np.vecdot(copy.embed(banks), exact.embed(banks)).mean() > 0.975


def test_the_slower_of_two_networks_is_never_chosen(original, tmp_path):
    tiny, banks = open_session(tiny_model(tmp_path / "t.onnx")), np.ones((1, 50, 80), np.float32)
    assert selection._is_faster(tiny, original, banks)
    assert not selection._is_faster(original, tiny, banks)


def test_a_graph_rewrite_is_only_for_the_network_whose_manifest_names_it(original, other_model):
    assert describe(original, None).manifest.rewrites == ("pool_once",)
    assert describe(open_session(other_model), None).manifest.rewrites == ()


def test_the_selection_is_made_once_and_again_if_it_is_damaged(cache, tmp_path):
    model = tiny_model(tmp_path / "tiny.onnx")
    _, first = open_network(model)
    [entry] = cache.glob("*-*")
    made, whole = entry.stat().st_mtime_ns, entry.read_bytes()
    assert open_network(model)[1] == first and entry.stat().st_mtime_ns == made
    entry.write_bytes(whole[:-1])
    assert open_network(model)[1] == first and entry.read_bytes() == whole


def test_a_user_without_a_cache_folder_keeps_the_selection_with_the_data(cache, home, tmp_path):
    cache.parent.touch()
    assert load_engine("neural", tiny_model(tmp_path / "t.onnx"), Voices().home).warning is None
    assert len(list(home.glob("cache/*-*"))) == 1


def test_a_copy_that_could_not_be_kept_is_not_made_and_that_is_said(cache, model):
    cache.parent.touch()
    engine = load_engine("neural", model)
    assert engine.precision == "float32" and f"{cache} is read-only" in engine.warning


def test_a_manifest_changes_the_fingerprint_and_a_wrong_one_is_refused(tmp_path):
    model = tiny_model(tmp_path / "tiny.onnx")
    before = Voices(model=model).recogniser().engine.identity
    manifest_path(model).write_text('window = "hamming"')
    assert Voices(model=model).recogniser().engine.identity != before
    manifest_path(model).write_text('windows = "hamming"')
    with pytest.raises(SpkdError, match=r"tiny\.manifest\.toml.*windows"):
        Voices(model=model).recogniser()


@pytest.mark.parametrize(
    ("options", "manifest", "window", "scale", "removes_mean"),
    [
        ({}, None, "povey", 1, True),
        ({"normalize_samples": "0"}, None, "povey", 32768, True),
        ({"feature_normalize_type": ""}, None, "povey", 1, False),
        ({"name": "feats", "feature_normalize_type": ""}, None, "hamming", 32768, True),
        ({"sample_rate": "8000"}, 'window = "hamming"\nremove_mean = false', "hamming", 1, False),
    ],
)
def test_a_model_gets_the_front_end_that_it_names(
    tmp_path, options, manifest, window, scale, removes_mean
):
    samples = clips.talk("John", 1)[: 2 * RATE]
    samples = add_noise(samples, white_noise(len(samples), np.random.default_rng(0)), 40)
    model = tiny_model(tmp_path / "tiny.onnx", **options)
    if manifest:
        manifest_path(model).write_text(manifest)
    net, _ = open_network(model)
    ours = net.filter_banks(analyse(samples)).reshape(-1, 80)[2:]
    settings = kaldi_native_fbank.FbankOptions()
    settings.frame_opts.dither, settings.frame_opts.window_type = 0, window
    settings.mel_opts.num_bins = 80
    kaldi = kaldi_native_fbank.OnlineFbank(settings)
    kaldi.accept_waveform(RATE, (samples[80:] * scale).tolist())  # Our third frame begins there.
    theirs = np.array([kaldi.get_frame(i) for i in range(len(ours))])
    np.testing.assert_allclose(ours, theirs, atol=0.01)
    expected = unit(theirs[0] - theirs.mean(axis=0) * removes_mean)
    # A short segment keeps a little of its mean.
    np.testing.assert_allclose(net.embed([ours[None]])[0], expected, atol=0.01)


@pytest.mark.parametrize("options", [{"framework": "nemo"}, {"sample_rate": "8000"}, {"batch": 1}])
def test_a_model_that_cannot_be_run_is_refused(tmp_path, options):
    with pytest.raises(SpkdError, match="is not a speaker model that spkd can run"):
        open_network(tiny_model(tmp_path / "tiny.onnx", **options))
