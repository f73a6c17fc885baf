"""The daemon. The dispatcher moves audio: receiver > streams > backlog > worker > publisher."""
