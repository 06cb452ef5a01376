"""One module per command, found by its name. Heavy imports wait inside the functions.

A module defines a function of its own name, or a Typer called `group`. A function that is named
after an analysis has its `--out` checked for the files which that analysis writes.
"""
