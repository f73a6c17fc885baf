"""Every message survives the wire, as a struct and as the map that the public APIs yield."""

import typing

import msgspec
import pytest

from spkd.daemon import requests
from spkd.stamper import Stamper
from spkd_client import messages, wire
from spkd_client.messages import Decision, Event, Message, Reply, StreamEvent, as_fields

STRUCTS = [kind for base in (Message, Reply, Event) for kind in base.__subclasses__()]


def example(kind):
    """A valid value of a type, with every optional field filled in."""
    of = msgspec.inspect
    match kind:
        case of.StructType() | of.TypedDictType():
            return kind.cls(**{field.name: example(field.type) for field in kind.fields})
        case of.Metadata():
            return example(kind.type)
        case of.UnionType():
            return example(kind.types[0])
        case of.ListType():
            return [example(kind.item_type)]
        case of.StrType() if kind.pattern:
            return "0123456789ab"  # an id
        case of.LiteralType():
            return kind.values[0]
        case of.IntType():
            return kind.ge or 7
    plain = {of.StrType: "Küche", of.BytesType: b"\0\xff", of.FloatType: 0.5, of.BoolType: True}
    return plain[type(kind)]


@pytest.mark.parametrize("kind", STRUCTS, ids=lambda kind: kind.__name__)
def test_a_message_round_trips(kind):
    message = example(msgspec.inspect.type_info(kind))
    data = wire.encode(message)
    assert msgspec.msgpack.decode(data, type=kind) == message
    assert wire.unpack(data) == as_fields(message)


def test_the_daemon_reads_every_message_that_a_client_can_send():
    readable = {
        messages.Audio,
        messages.End,
        messages.Ping,
        *typing.get_args(requests.Request.__value__),
    }
    assert set(Message.__subclasses__()) == readable


def test_the_stamper_completes_the_cores_events_and_counts_each_topic():
    def decision(stream):
        return Decision(stream, 1, 0.5, "silence", None, None, 1.0, [])

    bare = [StreamEvent("a", 1, "started", 0, 0), decision("a"), decision("b"), decision("a")]
    assert not {"v", "time", "seq", "epoch"} & as_fields(bare[0]).keys()
    stamper = Stamper()
    stamped = [msgspec.convert(stamper.stamp(as_fields(e), 9.0), type(e)) for e in bare]
    assert [(event.v, event.seq) for event in stamped] == [(1, 1), (1, 1), (1, 1), (1, 2)]
    assert stamped[0].epoch == 9
