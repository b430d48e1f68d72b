"""Explanations of predictions by modalities, facts, paths, phrases and image regions."""
