"""Removes echoes and reverberation, and chooses between them."""
