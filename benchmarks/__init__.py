"""Measures history-writer beside its alternatives. docs/performance.md gives the method."""
