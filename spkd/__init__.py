"""spkd says who is speaking, live. `spkd.Voices` is the way in for other programs."""

import os
from typing import TYPE_CHECKING

# Both libraries report usage unless told otherwise before their import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Answer",
    "Enrolment",
    "Pipeline",
    "Recogniser",
    "Speaker",
    "SpkdError",
    "Verification",
    "Voices",
]

if TYPE_CHECKING:
    from spkd.api import (
        Answer,
        Enrolment,
        Pipeline,
        Recogniser,
        Speaker,
        SpkdError,
        Verification,
        Voices,
    )
else:

    def __getattr__(name):
        """Import the API on first use, so that the commands start without numpy."""
        if name not in __all__:
            raise AttributeError(f"module 'spkd' has no attribute {name!r}")
        from spkd import api

        return getattr(api, name)
