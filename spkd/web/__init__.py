"""The dashboard: a page, and a small web server that is a client of the daemon."""
