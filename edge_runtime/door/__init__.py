"""The lock, the exit button, the sensor and the signals to the visitor."""
