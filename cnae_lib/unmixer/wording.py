"""A concern or a refusal: a sentence that keeps its code and its fields.

`calibration` uses this module too, so it imports nothing else from `unmixer`.
"""

from typing import Any, Self

from cnae_lib._wording import SENTENCES, WORDS


class Concern(str):
    """A reason for doubt. As a string it is the problem, and then the advice.

    Attributes
    ----------
    code : str
        A name that stays the same when the wording changes.
    fields : dict
        The numbers and names in the sentences.
    problem, advice : str
        What is wrong, and what to do.
    """

    code: str
    fields: dict[str, Any]
    problem: str
    advice: str

    def __new__(
        cls, code: str, fields: dict[str, Any] | None = None, command: bool = False
    ) -> Self:
        fields = fields or {}
        words = {name: pair[command] for name, pair in WORDS.items()} | fields
        problem, advice = (sentence.format_map(words) for sentence in SENTENCES[code])
        self = super().__new__(cls, f"{problem} {advice}")
        self.code, self.fields, self.problem, self.advice = code, fields, problem, advice
        self._command = command
        return self

    _command: bool

    def __getnewargs__(self) -> tuple:
        return self.code, self.fields, self._command


def refusal(code: str, **fields: object) -> ValueError:
    return ValueError(Concern(code, fields))


def for_command(message: str | Exception) -> str:
    """Word a concern, or an error or warning that holds one, with the command's options."""
    text = message.args[0] if isinstance(message, Exception) and message.args else message
    return Concern(text.code, text.fields, True) if isinstance(text, Concern) else str(message)
