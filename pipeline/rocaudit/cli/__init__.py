"""The command line, which parses the arguments, calls the Python API and prints the result."""

from rocaudit.cli.app import main

__all__ = ["main"]
