"""The search for explaining image regions, by occlusion."""
