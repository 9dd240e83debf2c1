"""Running a workflow script in Monty, an interpreter that has no files, network or environment.

The guard starts `ocrew script serve` and does all that the script asks for. The folder sandboxed/ holds
the code that runs inside the interpreter: the functions that a script is given, and the examples.
"""
