"""The experiments behind the book's stored results. Run them with ``make reproduce``.

This package serves the book and works only in a checkout. It is not part of the public interface.
"""
