"""The ways of telling voices apart. `spkd.model_files.loading` loads each by its name."""

from spkd.engines.base import MODELS, Engine, Gallery, Pieces, Population, Tuning

__all__ = ["MODELS", "Engine", "Gallery", "Pieces", "Population", "Tuning"]
