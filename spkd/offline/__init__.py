"""Recognition in recorded files, without a daemon."""
