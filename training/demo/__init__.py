"""A trial of the real commands on sample faces."""
