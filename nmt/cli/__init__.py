"""The command line, with one short file for each command. Slow imports happen only when a command runs."""
