"""Experiments on recurrence itself. A module for each measures; `tables` and `pictures` show what it found."""
