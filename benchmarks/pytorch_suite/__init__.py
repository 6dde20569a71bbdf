"""The parts of benchmarks/pytorch.py."""
