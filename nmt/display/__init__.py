"""Draws tables, curves, heatmaps and pages from plain numbers. Nothing here needs torch."""
