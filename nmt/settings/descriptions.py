"""What each setting means, from the docstring under it."""

import ast
import inspect
from itertools import pairwise


def descriptions(group: type) -> dict[str, str]:
    """Read on demand: pydantic would parse the source at every start, which takes 30 ms."""
    found = {}
    match ast.parse(inspect.getsource(group)).body:
        case [ast.ClassDef(body=statements)]:
            for pair in pairwise(statements):
                match pair:
                    case ast.AnnAssign(target=ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                        found[key] = inspect.cleandoc(text)
    return found
