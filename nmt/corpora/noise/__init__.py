"""Cleaning: what is repaired in a pair, and the rules by which a pair is dropped. None needs a model."""
