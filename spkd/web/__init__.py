"""The live page: a small web server that is a client of the daemon."""
