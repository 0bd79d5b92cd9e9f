"""Measuring a bundle on labelled visits."""
