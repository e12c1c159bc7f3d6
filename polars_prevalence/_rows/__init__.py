"""From labelled rows to cells and evidence, for expressions and frame functions alike.

`label_rule` reads the labels, `sampling` describes how the rows were drawn, and `rows` counts them.
"""
