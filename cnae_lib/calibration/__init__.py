"""Proportions from mixtures of known composition."""
