"""Trains the speech detector's network. It needs PyTorch, which nothing else in spkd does."""
