"""What runs on the Pi around the door: its profile, boot settings, service and installer."""
