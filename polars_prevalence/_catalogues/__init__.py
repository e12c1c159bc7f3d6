"""Tables in which each row is a test: scoring and ranking them."""
