"""The dashboard: the page, what it shows, and the command that serves it on loopback."""
