"""What is known of a test's rates, and how that is stored in columns.

Each uncertain proportion, such as the sensitivity, is a piece of *evidence* that knows its own
confidence limits. Read the files in this order:

1. `evidence.py`: what is known of one proportion.
2. `diagnostic_test.py`: two rates and a prevalence, put together as a test.
3. `row_kinds.py`: the test in each row of a stored table.

Most other files add one kind of evidence, such as `audits.py`.
"""
