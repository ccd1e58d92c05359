"""Scores how unusual a sound is, with the density of an ACE tree."""
