"""The one pipeline: its parts, and frames in, visits out."""
