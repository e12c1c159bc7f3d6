"""From files to frames.

`file_table.py` takes one file through two steps. `formats/` finds the header and the rows, and
gives a `RawTable` whose cells are as the file has them. `columns/` finds the columns that will be
used, and turns their cells into numbers.
"""
