"""The built-in recipes, one for each file layout."""
