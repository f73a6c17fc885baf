"""The one exception that users are meant to read."""


class SpkdError(Exception):
    """A failure whose message is one line that names the cause and the remedy."""
