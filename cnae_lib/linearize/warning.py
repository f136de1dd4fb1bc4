"""The linearizers' own warning, kept apart so that filtering it does not import torch."""


class IdentifiabilityWarning(UserWarning):
    """The data do not determine the curves, so the result may not be a linear mixture."""
