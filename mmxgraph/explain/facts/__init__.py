"""The search for explaining facts: objectives, prefilters, subset search and published baselines."""
