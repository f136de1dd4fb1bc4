"""The figures of the book and the report. This package is not part of the public interface."""
