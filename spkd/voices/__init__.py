"""The enrolled voices: their store, the checks on new audio, and the recogniser made from them."""
