"""Fitting the two papers' models. docs/papers.md maps each equation to its function."""
