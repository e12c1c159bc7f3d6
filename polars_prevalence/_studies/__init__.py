"""Diagnostic accuracy studies: pooling them, summarising them and choosing their size."""
