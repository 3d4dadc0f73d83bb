"""Write checkpoints as TFLite and ONNX files."""
