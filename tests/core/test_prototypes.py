import numpy as np
from scipy.special import logsumexp

from spkd.engines.prototypes import Prototypes, unit


def test_a_large_roster_is_shortlisted_without_changing_the_winner_or_its_score():
    rng = np.random.default_rng(0)
    voices = rng.standard_normal((1000, 1, 300), np.float32)
    prototypes = unit(voices + rng.standard_normal((1000, 10, 300), np.float32))
    offsets = rng.random((1000, 10), np.float32) / 10
    tested = unit(unit(rng.standard_normal((50, 300), np.float32)) + prototypes[:50, 3])
    exact = logsumexp(28 * (np.einsum("td,scd->tsc", tested, prototypes) - offsets), axis=2) / 28
    for count in (50, 1000):
        scores = Prototypes(prototypes[:count], offsets[:count]).cosines(tested)
        assert scores.argmax(axis=1).tolist() == list(range(50))
        np.testing.assert_allclose(scores.max(axis=1), exact.max(axis=1), atol=1e-4)
