"""Networks written out: the ONNX layouts, plain arrays, and the exports."""
