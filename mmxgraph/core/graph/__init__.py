"""Entities, facts and graphs, independent of how they are stored."""
