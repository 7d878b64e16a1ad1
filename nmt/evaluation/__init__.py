"""Scores, tables and pictures. Knows text and numbers only."""
