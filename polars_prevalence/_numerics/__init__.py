"""Model fits on arrays. Nothing here knows a frame or a metric."""
