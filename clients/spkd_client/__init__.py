"""Clients of the spkd daemon."""
