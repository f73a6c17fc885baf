"""The commands of a node, and the plumbing that `spkd` shares with them."""
