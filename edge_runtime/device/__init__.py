"""The running door: its settings, clock, bundle and main loop."""
