"""Ranking the enrolled people over a track, as the two papers do. See docs/method/papers.md."""
