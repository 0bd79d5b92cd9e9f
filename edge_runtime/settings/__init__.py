"""A door's settings file, section by section."""
