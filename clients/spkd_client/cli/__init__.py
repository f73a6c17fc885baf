"""The commands that need only the public sockets."""
