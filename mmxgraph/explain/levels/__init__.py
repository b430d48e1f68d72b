"""One class per explanation level, behind the interface in `base`."""
