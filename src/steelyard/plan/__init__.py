"""What was asked for, and the tallies that will answer it. All of it is frozen."""
