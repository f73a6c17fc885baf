"""Models on disk: installing them, caching their 8-bit copies, and loading them as engines."""

from pathlib import Path

MANIFEST_SUFFIX = ".manifest.toml"


def manifest_path(model: Path) -> Path:
    return model.with_name(model.stem + MANIFEST_SUFFIX)
