"""Decide which enrolled speaker each speaker of an archive is, before any audio is imported."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from msgspec.structs import replace

from spkd.voices.names import clean_name, name_key
from spkd.voices.records import Addition, ImportPlan, Inventory, Profile, RecordingKey
from spkd.voices.store import Store
from spkd_client.errors import SpkdError

# Signs that two speakers are one person. Each outweighs all of the weaker ones together.
_SAME_ID, _SAME_ADDITION, _SAME_NAME, _SAME_FIRST_RECORDING = 8, 4, 2, 1


def inventories_of(additions: Iterable[tuple[Profile, Addition]]) -> list[Inventory]:
    found: dict[str, Inventory] = {}
    for profile, addition in additions:
        inventory = found.setdefault(name_key(profile.name), Inventory(profile, []))
        inventory.recordings.extend(
            RecordingKey(addition.time, r.digest()) for r in addition.recordings
        )
    return list(found.values())


def reconcile(store: Store, archived: list[Inventory], mirror: bool) -> ImportPlan:
    """Apply the archive's renames. To `mirror` it, also erase every voice that differs from it."""
    enrolled = store.inventories()
    profiles, kept = [], [] if mirror else [each.profile for each in enrolled]
    for theirs, ours in zip(archived, _matches(archived, enrolled), strict=True):
        profile = replace(theirs.profile, name=clean_name(theirs.profile.name))
        if ours and mirror and ours.recordings != theirs.recordings:
            profile = replace(profile, id=profile.id or ours.profile.id)
        elif ours:
            is_followed = mirror or _supersedes(profile, ours.profile)
            profile = replace(profile, id=ours.profile.id) if is_followed else ours.profile
            kept.append(profile)
        profiles.append(profile)
    remaining = {profile.id: profile for profile in kept}
    _check_names([*remaining.values(), *(p for p in profiles if remaining.get(p.id) is not p)])

    for each in enrolled:
        if each.profile.id not in remaining:
            store.remove_speaker(each.profile.name)
    store.update_profiles(set(remaining.values()) - {each.profile for each in enrolled})
    return ImportPlan(profiles, list(_left_out(store, archived, profiles)))


def planned(
    plan: ImportPlan, archived: list[Inventory], additions: Iterable[tuple[Profile, Addition]]
) -> Iterator[tuple[Profile, Addition]]:
    """The archive's additions, each with the profile under which it is to be stored."""
    keys = (name_key(inventory.profile.name) for inventory in archived)
    profiles = dict(zip(keys, plan.profiles, strict=True))
    return ((profiles[name_key(profile.name)], addition) for profile, addition in additions)


def _matches(archived: list[Inventory], enrolled: list[Inventory]) -> list[Inventory | None]:
    """The enrolled speaker for each archived one. The strongest pairs are made first."""
    holders = defaultdict(list)
    for ours, inventory in enumerate(enrolled):
        for sign in _signs(inventory):
            holders[sign].append(ours)
    weights = defaultdict(set)
    for theirs, inventory in enumerate(archived):
        for weight, value in _signs(inventory):
            for ours in holders[weight, value]:
                weights[theirs, ours].add(weight)

    matches: list[Inventory | None] = [None] * len(archived)
    unmatched = dict(enumerate(enrolled))
    for theirs, ours in sorted(weights, key=lambda pair: (-sum(weights[pair]), pair)):
        matches[theirs] = matches[theirs] or unmatched.pop(ours, None)
    return matches


def _signs(inventory: Inventory) -> set[tuple[int, Hashable]]:
    """The keys by which a speaker is matched, each with its strength.

    Not every shared recording is one, since it may have been enrolled under a wrong name.
    """
    return {
        (_SAME_ID, inventory.profile.id),
        *((_SAME_ADDITION, key) for key in inventory.recordings),
        (_SAME_NAME, name_key(inventory.profile.name)),
        *((_SAME_FIRST_RECORDING, key.digest) for key in inventory.recordings[:1]),
    }


def _supersedes(theirs: Profile, ours: Profile) -> bool:
    """An old backup must not undo a later rename. Version 1 did not count renames."""
    if theirs.revision == ours.revision:
        return name_key(theirs.name) != name_key(ours.name)
    return theirs.revision > ours.revision


def _check_names(profiles: list[Profile]) -> None:
    seen = set()
    for profile in profiles:
        if name_key(profile.name) in seen:
            raise SpkdError(
                f'"{profile.name}" is one person in the archive and another here, so nothing was '
                "imported; rename or forget the one here, or mirror the archive"
            )
        seen.add(name_key(profile.name))


def _left_out(store: Store, archived: list[Inventory], profiles: list[Profile]) -> Iterator[str]:
    """A note for each speaker with recordings that will be skipped as someone else's."""
    first_owners: dict[bytes, set[str]] = {}
    for inventory, profile in zip(archived, profiles, strict=True):
        others = set()
        for key in inventory.recordings:
            owners = first_owners.setdefault(key.digest, store.owners(key.digest) or {profile.name})
            if profile.name not in owners:
                others |= owners
        if others:
            names = " and ".join(sorted(others))
            yield f"audio of {profile.name} was left out, since it is stored for {names}"
