"""The routes of the API. Their types and docstrings make the OpenAPI description."""
