"""Cameras, and the newest frame from one."""
