"""Ranking the enrolled people over a track, as the two papers do. docs/papers.md is the map."""
