"""Use cases behind the `Workspace` facade."""
