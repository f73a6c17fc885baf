"""Who spoke when in a whole recording, and on its transcript."""
