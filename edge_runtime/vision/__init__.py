"""Seeing: find faces, follow them and cut them out."""
