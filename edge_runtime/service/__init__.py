"""The running door: its parts joined up."""
