"""The HTTP and WebSocket API, and the dashboard that is its client."""
