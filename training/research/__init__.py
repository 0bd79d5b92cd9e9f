"""The papers' methods without a bundle or a door, for experiments and for Python."""
