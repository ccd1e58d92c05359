"""Alignment of recorders."""
