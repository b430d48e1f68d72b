"""The training pipeline: from a stored graph to a calibrated, evaluated and stored model."""
