"""Networks written out: the ONNX layouts, and exports for other tools."""
