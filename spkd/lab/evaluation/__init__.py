"""What `spkd evaluate` does: tests engines on given voices, under given conditions."""
