"""Where a model fails: weak slices, and the worst rows."""
