"""Facelatch: face recognition from video for a door."""
