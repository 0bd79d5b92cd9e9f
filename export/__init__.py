"""Turn networks, fitted estimators and arrays into ONNX graphs and a signed bundle."""
