"""Lets `help` show the docstrings that follow a module's constants, as editors do."""

import ast
import inspect
import itertools
import sys


def attach_docstrings(module_name: str) -> None:
    """Makes the string after each annotated assignment the `__doc__` of the assigned object."""
    module = sys.modules[module_name]
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except OSError:
        return  # A frozen program has no source.
    for pair in itertools.pairwise(statements):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                vars(getattr(module, name))["__doc__"] = text
