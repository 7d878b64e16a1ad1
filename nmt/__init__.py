"""Recurrent neural machine translation with switchable attention."""

__version__ = "0.1.0"
