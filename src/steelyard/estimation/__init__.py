"""From a state to findings: values, intervals, differences, and the words that go with them."""
