"""Runs the real rollout rule against modelled traffic, workers and store."""
