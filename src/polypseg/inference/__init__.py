"""Prediction on ONNX Runtime, and what is made from it."""
