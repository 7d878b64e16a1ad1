"""Where the runs, studies and exports lie that earlier releases wrote."""

from pathlib import Path

FIXTURES = Path(__file__).parent / "compatibility" / "fixtures"
