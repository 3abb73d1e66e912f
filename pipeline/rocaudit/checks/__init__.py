"""Evaluate checks into lights and findings, and suppress small cells. The checks are declared in `analyses/`."""
