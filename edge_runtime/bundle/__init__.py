"""The signed bundle: its manifest, its archive and its keys."""
