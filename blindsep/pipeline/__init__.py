"""Decisions about a recording: signals in, typed results out. Channels count from 0, and nothing here is worded."""
