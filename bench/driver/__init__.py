"""Runs the benchmark programs in turn, and reports what they measured."""
