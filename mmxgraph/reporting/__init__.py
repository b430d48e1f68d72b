"""Exports of results as tables, PyG objects and HTML, and the wording that they share with the terminal."""
