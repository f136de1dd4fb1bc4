"""The concerns of an Unmixer, as the command words them."""

from cnae_lib._wording import Concern


def for_command(message: str | Exception) -> str:
    """Word a concern, or an error or warning that holds one, with the command's options."""
    text = message.args[0] if isinstance(message, Exception) and message.args else message
    return Concern(text.code, text.fields, True) if isinstance(text, Concern) else str(message)
