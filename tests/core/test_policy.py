"""The thresholds, for every shipped calibration."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkd.model_files.loading import ENGINE_NAMES, find_calibration, load_engine
from spkd.tracking.policy import SILENCE, Answer, Policy

shares = st.floats(1e-6, 0.2)


@functools.cache
def calibration(engine):
    return find_calibration(load_engine(engine))


def policy(engine, wrong_names, roster=2):
    prior = np.r_[np.full(roster, 0.5 / roster), 0.5]
    return Policy([f"voice {i}" for i in range(roster)], prior, calibration(engine), wrong_names)


@pytest.mark.parametrize("engine", [name for name in ENGINE_NAMES if name != "neural"])
@given(shares, shares, st.integers(1, 1000))
def test_lowering_wrong_names_never_loosens_anything(engine, one, other, roster):
    blocks, own = np.arange(1, 300, dtype=np.float32), policy(engine, one, roster)
    strict, lenient = (own.needed_odds(blocks, share) for share in sorted([one, other]))
    assert (strict >= lenient).all()


@given(st.floats(0, 1), st.floats(1, 100), shares)
def test_holding_a_name_makes_no_other_name_easier(chance, blocks, wrong_names):
    members, length = np.array([[chance, 0, 1 - chance]]), np.array([blocks])
    [fresh], [held] = (
        policy("gmm", wrong_names).live(members, length, [before])
        for before in (SILENCE, Answer("known", "voice 1"))
    )
    assert held == fresh
    assert not fresh.speaker or fresh.confidence >= 0.666
