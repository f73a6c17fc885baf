"""Bridges to Home Assistant, built on the daemon's public sockets."""
