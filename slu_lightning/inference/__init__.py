"""Prediction with a saved model, through ONNX Runtime."""

import os

# ONNX Runtime reports usage to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
