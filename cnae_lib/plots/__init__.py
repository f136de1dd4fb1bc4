"""The book's figures. This package serves the book and is not part of the public interface."""
