"""Metrics, intervals and tests. Needs only NumPy, SciPy and pandas."""
