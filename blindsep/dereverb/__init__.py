"""Dereverberation and echo removal."""
