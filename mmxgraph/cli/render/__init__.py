"""Rich renderables for the results of commands."""
