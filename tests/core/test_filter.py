"""The filter alone, on the statistics of real segments."""

import numpy as np

from spkd.tracking.filter import Beam, advance
from spkd.tracking.frontend import segments_of
from spkd.tracking.speakers import NEW, Speakers, identify
from spkd.tracking.statistics import embed
from tests import clips


def spoken(recogniser, voice, first=0, count=6):
    segments = segments_of(recogniser.engine, clips.talk(voice, 4))[first : first + count]
    return embed(recogniser.scorer.gallery, [segment.rows for segment in segments])


def through(recogniser, statistics, beam=None, pause=0):
    beam, runs = beam or recogniser.empty_beam, [Speakers(recogniser.scorer)]
    for row in range(len(statistics.rows)):
        pauses = np.array([pause * (row == 0)])
        beam = advance(recogniser.scorer, beam, statistics[row : row + 1], pauses, runs)
    return beam


def test_one_voice_is_one_turn_whose_statistics_are_the_sum(bench):
    recogniser = bench.knowing("Linda", "John")
    beam = through(recogniser, john := spoken(recogniser, "John"))
    np.testing.assert_allclose(np.exp(beam.log_weights).sum(), 1, rtol=1e-5)
    best = beam.statistics[0, beam.best[0]]
    np.testing.assert_allclose(best.rows, john.rows.sum(axis=0), rtol=1e-4, atol=1e-4)
    assert beam.expect(beam.profile.members).argmax() == recogniser.names.index("John")


def test_a_change_of_voice_is_placed_at_its_first_segment_with_nobody_enrolled(bench):
    recogniser = bench.knowing()
    beam = through(recogniser, spoken(recogniser, "Linda"))
    beam = through(recogniser, john := spoken(recogniser, "John", count=3), beam)
    assert beam.statistics.blocks[0, beam.best[0]] == john.blocks.sum()


def test_a_pause_makes_a_change_likelier(bench):
    recogniser = bench.knowing("John")
    beam, following = (
        through(recogniser, spoken(recogniser, "John")),
        spoken(recogniser, "John", 6, 1),
    )
    fresh = [
        through(recogniser, following, beam, p).log_weights[0, beam.weakest[0]] for p in (0, 30, 90)
    ]
    assert fresh[0] < fresh[1] < fresh[2]


def test_a_step_leaves_its_beam_as_it_was(gmm):
    recogniser = gmm.knowing("John")
    beam = through(recogniser, spoken(recogniser, "John"))
    before = beam.of_stream(0)
    through(recogniser, spoken(recogniser, "Linda"), beam)
    np.testing.assert_array_equal(beam.statistics.rows, before.statistics.rows)
    np.testing.assert_array_equal(beam.log_weights, before.log_weights)


def test_streams_in_a_batch_do_not_affect_each_other(gmm):
    recogniser = gmm.knowing("Linda", "John")
    beams = [through(recogniser, spoken(recogniser, voice)) for voice in ("Linda", "Cori")]
    following, runs = spoken(recogniser, "John", count=2), [Speakers(recogniser.scorer)] * 2
    together = advance(recogniser.scorer, Beam.join(beams), following, np.zeros(2), runs)
    for stream, beam in enumerate(beams):
        alone = through(recogniser, following[stream : stream + 1], beam)
        np.testing.assert_allclose(together.log_weights[stream], alone.log_weights[0], atol=1e-3)


def test_a_speaker_of_the_run_is_recognised_and_another_is_new(neural):
    recogniser = neural.knowing()
    speakers = Speakers(scorer := recogniser.scorer)

    def turn(voice, first):
        beam = through(recogniser, spoken(recogniser, voice, first))
        return beam.statistics[:, beam.best]

    for voice in ("Linda", "John"):
        speakers.add(scorer, NEW, turn(voice, 0)[0, 0], 30)
    found = [identify(scorer, turn(voice, 6), [speakers]) for voice in ("Linda", "John", "Cori")]
    assert [each.speakers.argmax() for each in found] == [1, 2, NEW]
