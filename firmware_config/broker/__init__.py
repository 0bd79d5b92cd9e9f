"""Moved to firmware_config.fleet."""
