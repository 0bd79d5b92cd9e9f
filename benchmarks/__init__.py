"""Measurements of speed, memory and accuracy. docs/figures.md holds their results."""
