"""What `spkd doctor` checks."""
