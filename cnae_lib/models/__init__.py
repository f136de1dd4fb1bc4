"""Estimators that linearize and demix in one step."""
