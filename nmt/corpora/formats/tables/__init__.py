"""Reads TSV, CSV and spreadsheets: `grid` finds the table, `headers` judges its first row, `sides` picks columns."""
