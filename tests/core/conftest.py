import functools

import pytest

from spkd.lab.corpus import read_people
from spkd.model_files.loading import load_engine
from tests.core.driving import Bench


@functools.cache
def _bench(name, model):
    return Bench(load_engine(name, model))


@pytest.fixture
def gmm():
    return _bench("gmm", None)


@pytest.fixture
def neural(model):
    return _bench("neural", model)


@pytest.fixture(params=["gmm", "neural"])
def bench(request):
    """Each of the engines that name people."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def people(speech):
    """Real speakers with an enrolment."""
    return [person for person in read_people(speech) if person.enrolment]
