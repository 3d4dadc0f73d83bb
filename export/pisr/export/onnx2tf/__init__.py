"""Convert third-party ONNX models to TFLite with onnx2tf. Importing this loads no PyTorch."""
