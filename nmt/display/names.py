"""Shortens the names of systems and runs, so that they fit in a picture."""

LONGEST_DRAWN_NAME = 70


def shortened(name: str, most: int = LONGEST_DRAWN_NAME) -> str:
    """Returns at most `most` characters. The middle is cut out, since names with a common prefix differ at the end."""
    if len(name) <= most:
        return name
    head = (most - 1) // 2
    return f"{name[:head]}…{name[head + 1 - most :]}"
