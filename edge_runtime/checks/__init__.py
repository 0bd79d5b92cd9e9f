"""The tests that `facelatch-edge check` runs on an installed door."""
