"""Saved files, C and ONNX. The public names are in `_exportable`."""
