"""Render a frozen `Result`. This package reads no input rows and evaluates no checks."""
