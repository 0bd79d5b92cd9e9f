"""Writing the kit that installs a door."""
