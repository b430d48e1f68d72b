"""Importers of models that were trained with other libraries."""
