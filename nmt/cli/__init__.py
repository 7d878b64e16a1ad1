"""The command line: a thin file per command. Heavy imports wait until a command runs."""
