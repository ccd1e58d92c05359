"""Pulls apart sources that several microphones recorded."""
