"""The daemon. Audio goes receiver > streams > backlog > worker > publisher, driven by the pump."""
