"""Parsers for delimited text, Parquet and JSON tables."""
