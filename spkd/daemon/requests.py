"""The control socket's requests, as docs/protocol.md describes them."""

from typing import Annotated

import msgspec

from spkd.voices.records import Addition, Inventory, Profile, Recording
from spkd.web.tokens import Scope
from spkd_client.messages import Message

Text = Annotated[str, msgspec.Meta(max_length=1024)]  # each use has a closer limit of its own
Texts = Annotated[list[Text], msgspec.Meta(max_length=256)]


class GetStatus(Message, tag="status"):
    pass


class Reload(Message, tag="reload"):
    voices_only: bool = False


class Pause(Message, tag="pause"):
    pass


class Resume(Message, tag="resume"):
    pass


class Speakers(Message, tag="speakers"):
    pass


class GetSpeaker(Message, tag="speaker"):
    name: Text


class Rename(Message, tag="rename"):
    name: Text
    new_name: Text
    expected_id: Text | None = None


class Forget(Message, tag="forget"):
    name: Text
    expected_id: Text | None = None


class Undo(Message, tag="undo"):
    name: Text
    expected_id: Text | None = None


class Enroll(Message, tag="enroll"):
    name: Text
    recordings: list[Recording]
    expected_id: Text | None = None


class EnrollStream(Message, tag="enroll_stream"):
    name: Text
    stream: Text
    expected_id: Text | None = None


class NameGuest(Message, tag="name_guest"):
    stream: Text
    guest: Text
    name: Text
    expected_id: Text | None = None
    epoch: float | None = None  # of the run in which the caller saw this guest


class GetAddition(Message, tag="addition"):
    name: Text
    index: int


class Restore(Message, tag="restore"):
    name: Text
    addition: Addition
    profile: Profile | None = None


class Reconcile(Message, tag="reconcile"):
    inventories: list[Inventory]
    mirror: bool = False


class Nodes(Message, tag="nodes"):
    pass


class AddNode(Message, tag="add_node"):
    name: Text
    streams: Texts
    listen: bool
    address: Text | None = None
    listen_to: Texts = msgspec.field(default_factory=list)


class RevokeNode(Message, tag="revoke_node"):
    name: Text


class Tokens(Message, tag="tokens"):
    pass


class AddToken(Message, tag="add_token"):
    name: Text
    scopes: Annotated[list[Scope], msgspec.Meta(min_length=1, max_length=3)]
    streams: Texts


class RevokeToken(Message, tag="revoke_token"):
    name: Text


type Request = (
    GetStatus | Reload | Pause | Resume
    | Speakers | GetSpeaker | Rename | Forget | Undo
    | Enroll | EnrollStream | NameGuest | GetAddition | Restore | Reconcile
    | Nodes | AddNode | RevokeNode | Tokens | AddToken | RevokeToken
)  # fmt: skip
