"""The functions that go from data to a result in one call."""
