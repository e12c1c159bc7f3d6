"""One module for each file format. Each gives the rows of cells in a file."""
