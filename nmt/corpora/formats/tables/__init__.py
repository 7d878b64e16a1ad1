"""TSV, CSV and spreadsheets. `rule.py` says how their columns become pairs."""
