"""Tests that rest on something outside the checkout say so here."""

import os

import pytest


def need(condition, what):
    """Skip the test unless the condition holds. CI has everything, so there it fails instead."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must provide {what}", pytrace=False)
    pytest.skip(f"needs {what}")
