"""Networks written out: the ONNX layouts, and plain arrays."""
