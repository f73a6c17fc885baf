"""The network's 8-bit copy, and its second hearing of a doubtful turn."""

import numpy as np
import onnx
import pytest

from spkd.dsp import RATE
from spkd.dsp.augment import add_noise, white_noise
from spkd.engines import network, quantised
from spkd.engines.enrolment import speech_in
from spkd.engines.network import Network
from spkd.tracking import second_hearing
from tests import clips
from tests.core.hearing import events, held


def pieces_of(net, samples):
    return [batch.features for batch in speech_in(net.filter_banks, samples, 5)]


def test_the_copy_agrees_with_the_original_on_real_speech(model, people, monkeypatch):
    copy = Network(model)
    monkeypatch.setattr(network, "_FAITHFUL", 1)
    original = Network(model)
    pieces = [piece for person in people[:8] for piece in pieces_of(copy, person.tests[0])]
    cosines = np.vecdot(copy.embed(pieces, live=True), original.embed(pieces, live=True))
    assert 0.975 < cosines.mean() < 0.9999
    assert (copy.embed(pieces[:1]) == original.embed(pieces[:1])).all()


def test_pooling_once_changes_nothing_in_a_short_piece(model):
    pruned, banks = onnx.load(model), np.random.default_rng(0).random((2, 60, 80), np.float32)
    quantised._pool_once(pruned.graph)
    assert "AveragePool" not in {node.op_type for node in pruned.graph.node}
    before, after = (
        network._open(each).run(None, {"x": banks}) for each in (model, pruned.SerializeToString())
    )
    np.testing.assert_allclose(after, before, atol=1e-3)


def test_the_copy_is_made_once_and_a_damaged_one_does_no_harm(model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = Network(model)
    pieces = pieces_of(first, clips.talk("John", 1))
    monkeypatch.setattr(quantised, "_quantise", lambda *_: pytest.fail("made again"))
    assert (Network(model).embed(pieces, live=True) == first.embed(pieces, live=True)).all()
    [kept] = (tmp_path / "spkd").iterdir()
    kept.write_bytes(kept.read_bytes()[:1000])
    cosines = np.vecdot(Network(model).embed(pieces, live=True), first.embed(pieces, live=True))
    assert cosines.mean() > 0.97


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
