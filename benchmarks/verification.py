"""How often `verify` is right about 3 s of speech, with each enrolled person as the claim."""

import numpy as np

from spkd.dsp import RATE
from spkd.offline.verification import Verification

_OWN, _OTHERS = 4, 20  # utterances for each claim


def claims(workload, engine):
    rng, genuine, impostors = np.random.default_rng(0), [], []
    for person in workload.members:
        others = [said for each in workload.people if each is not person for said in each.tests]
        chosen = [others[index] for index in rng.choice(len(others), _OTHERS, replace=False)]
        recogniser = workload.recogniser(engine, only=person.name)
        for results, utterances in ((genuine, person.tests[:_OWN]), (impostors, chosen)):
            answers = recogniser.identify([said[: 3 * RATE] for said in utterances])
            results += [Verification.of(person.name, answer) for answer in answers]
    for whose, results in (("the person's own", genuine), ("other people's", impostors)):
        matches = sum(result.match for result in results)
        yield f"{whose} utterances that match", f"{matches} of {len(results)}"
    # Cllr is 0 for perfect likelihood ratios, and 1 for ones that say nothing.
    own, other = ([each.score or 0 for each in results] for results in (genuine, impostors))
    nats = np.logaddexp(0, np.negative(own)).mean() + np.logaddexp(0, other).mean()
    yield "Cllr of `score`", f"{nats / 2 / np.log(2):.2f}"
