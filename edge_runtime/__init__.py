"""Device side: from camera to decision to door and log."""

import os

# ONNX Runtime's Linux wheels report to Microsoft unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
