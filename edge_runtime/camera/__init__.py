"""Every source of frames, live or recorded, and the one function that prepares a frame."""
