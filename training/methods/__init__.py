"""One trainer for each method."""
