"""Measurements of speed, memory and accuracy. docs/method/figures.md holds their results."""
