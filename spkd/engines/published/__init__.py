"""The two published systems that spkd grew from; docs/published-methods.md describes them."""
