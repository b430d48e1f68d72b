"""The report: explanations as one self-contained HTML file."""
