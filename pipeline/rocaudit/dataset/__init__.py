"""The validated dataset: the settings applied to one source, independently of the engine."""
