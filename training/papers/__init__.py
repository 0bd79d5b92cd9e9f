"""Fitting the two papers' models. docs/method/papers.md maps each equation to its function."""
