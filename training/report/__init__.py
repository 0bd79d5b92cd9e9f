"""The self-contained HTML report of `train` and `evaluate`."""
