"""The parts of benchmarks/report.py."""
