"""The computer that the door runs on: its clock, its memory and systemd."""
