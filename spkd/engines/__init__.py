"""The ways of telling voices apart. `spkd.model_files.loading` loads each by its name."""

from spkd.engines.base import MODELS, Engine, Gallery, SegmentBatch, Tuning

__all__ = ["MODELS", "Engine", "Gallery", "SegmentBatch", "Tuning"]
