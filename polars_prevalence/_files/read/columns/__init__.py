"""From rows of cells to columns that have roles and hold numbers."""
