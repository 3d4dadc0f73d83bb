"""Measure picture quality, parity and cost."""
