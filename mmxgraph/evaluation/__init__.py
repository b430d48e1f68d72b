"""Filtered ranks, rank-based metrics and calibrated probabilities of any scoring model."""
