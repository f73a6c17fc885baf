"""Give enrolled people's names to a recording's speakers, and then to each of their turns."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from spkd.diarize.clustering import Clustering
from spkd.diarize.scoring import LISTENING, Scoring, Statistics
from spkd.diarize.speakers import NOBODY, Speakers
from spkd.diarize.turns import Turn
from spkd.dsp import Floats
from spkd.tracking import Answer

_NEW_SPEAKER_PRIOR = 0.05  # that a turn is from someone for whom clustering found no place
_DOUBTED_BLOCKS = 5  # keeps a speaker with little speech from vouching for much
_HELD_ODDS = 2.5  # A name that the whole turn has won is kept on odds this many times lower.
_MOST_SHARED_FRAMES = 100  # Two speakers who talk at once for longer are not one person.


def name_speakers(scoring: Scoring, speakers: Speakers, turns: Sequence[Turn]) -> list[Answer]:
    """Of two different people who would get one name, only the likelier does."""
    statistics = speakers.statistics.faded()
    answers = list(scoring.answers(scoring.members(statistics), statistics))
    named = [speaker for speaker, answer in enumerate(answers) if answer.speaker]
    named.sort(key=lambda speaker: -answers[speaker].candidates[0]["score"])
    for likelier, other in itertools.combinations(named, 2):
        if answers[likelier].speaker == answers[other].speaker and (
            not speakers.channels[likelier] & speakers.channels[other]
            or _shared_frames(turns, likelier, other) > _MOST_SHARED_FRAMES
        ):
            answers[other] = LISTENING
    return answers


def name_turns(
    scoring: Scoring, clustering: Clustering, turns: Sequence[Turn], answers: Sequence[Answer]
) -> list[Answer]:
    """A turn has its speaker's name only as far as it is surely that person's."""
    labels = np.array([turn.speaker for turn in turns])
    heard = Statistics.stack([turn.statistics for turn in turns])
    chances = _chances(scoring, clustering, turns, heard)
    members = scoring.members(heard.faded())
    by_itself = np.array([answer.speaker for answer in scoring.answers(members, heard)])
    found = [LISTENING if turn.speaker == NOBODY else answers[turn.speaker] for turn in turns]
    for speaker, name in (
        (i, answer.speaker) for i, answer in enumerate(answers) if answer.speaker
    ):
        member, [own] = scoring.names.index(name), np.nonzero(labels == speaker)
        # Clustering can take two alike people for one, and the mixture can pass for the member.
        # So the speaker vouches for a turn only by the share of their talk that needs no help.
        blocks = heard.blocks[own].astype(float)
        purity = blocks @ (by_itself[own] == name) / (blocks.sum() + _DOUBTED_BLOCKS)
        prior = chances[own, speaker] * purity
        ratios = _odds(members[own, member]) / _odds(scoring.prior)[member]
        chance = np.maximum(_posterior(prior, ratios), members[own, member])
        for turn, answer in zip(own, _answers(scoring, member, chance, heard[own]), strict=True):
            is_sure = answer.speaker and _holds_throughout(scoring, member, turns[int(turn)])
            found[turn] = answer if is_sure else LISTENING
    return found


def _holds_throughout(scoring: Scoring, member: int, turn: Turn) -> bool:
    """A long turn can hide a change of speaker, and a mixture can pass where neither would."""
    parts = turn.utterances()
    if len(parts.rows) == 1:
        return True
    mean = np.average(scoring.members(parts)[:, member].astype(float), weights=parts.blocks)
    chance = _posterior(np.array([mean]), np.array([_HELD_ODDS], np.float32))
    [answer] = _answers(scoring, member, chance, parts[[parts.blocks.argmax()]])
    return bool(answer.speaker)


def _answers(scoring: Scoring, member: int, chance: Floats, heard: Statistics) -> Sequence[Answer]:
    """For speech that is that member's with this chance, and otherwise a stranger's."""
    members = np.zeros((len(chance), len(scoring.prior)), np.float32)
    members[:, member], members[:, -1] = chance, 1 - chance
    return scoring.answers(members, heard)


def _odds(probability: Floats) -> Floats:
    return (probability + 1e-9) / (1 - probability + 1e-9)


def _posterior(prior: Floats, ratios: Floats) -> Floats:
    return np.asarray(prior * ratios / (prior * ratios + 1 - prior))


def _chances(
    scoring: Scoring, clustering: Clustering, turns: Sequence[Turn], heard: Statistics
) -> Floats:
    """(turns, speakers + 1) probabilities. The last is that of a new speaker."""
    ratios = clustering.compare(
        scoring.same_speaker,
        Speakers(heard, np.array([turn.channels for turn in turns])),
        np.array([turn.speaker for turn in turns]),
        Statistics.stack([turn.counted for turn in turns]),
        alone=0,
    )
    blocks = clustering.speakers.statistics.blocks
    prior = np.r_[blocks / blocks.sum(), _NEW_SPEAKER_PRIOR]
    return np.asarray(softmax(np.pad(ratios, ((0, 0), (0, 1))) + np.log(prior), axis=1))


def _shared_frames(turns: Sequence[Turn], one: int, other: int) -> int:
    talks = np.zeros((2, max(turn.end for turn in turns)), bool)
    for turn in turns:
        talks[[turn.speaker == one, turn.speaker == other], turn.start : turn.end] = True
    return int(talks.all(axis=0).sum())
