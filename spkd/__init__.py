"""spkd says who is speaking, live."""

import os

# Both libraries report usage unless told otherwise before their import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
