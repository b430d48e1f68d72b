"""The command line: commands that parse arguments, call `Workspace` and print its results."""
