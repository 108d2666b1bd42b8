"""Opening and running an export: its folder, its ONNX graphs and its student. No torch."""
