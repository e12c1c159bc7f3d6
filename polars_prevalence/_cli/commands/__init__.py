"""One file for each command, with its options and its work.

``--help`` imports every file here. To keep it quick, a command imports what does its work inside
its function. A new command is a file here and an entry in ``main.COMMANDS``.
"""
