"""From anything array-like to one checked batch."""
