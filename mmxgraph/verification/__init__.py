"""Verification of explanations by retraining the model from scratch without their evidence."""
