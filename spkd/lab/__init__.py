"""Training, calibration and evaluation: work on folders of speakers, away from the daemon."""
