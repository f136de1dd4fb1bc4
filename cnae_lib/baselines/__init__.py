"""The methods that Lyu and Fu compare against, and the Bayes oracle.

This package serves the book and is not part of the public interface.
"""
