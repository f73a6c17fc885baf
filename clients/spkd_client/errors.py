"""The error and the warnings that users are meant to read."""


class SpkdError(Exception):
    """A failure whose message is one line that names the cause and the remedy."""


class LostAudioWarning(UserWarning):
    """Part of a file could not be decoded. The rest is used."""


class UnusedTrackWarning(UserWarning):
    """An extra audio track, which a player would not play either, could not be decoded."""
