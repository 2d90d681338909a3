"""Accuracy, time and memory beside the peers: ``python -m benchmarks``."""
