"""Desktop side: read photos, fit, calibrate, evaluate and report."""
