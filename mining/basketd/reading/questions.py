"""Where a file can be read in several ways, it is refused with every open question and one command to try."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from basketd.errors import BadInput
from basketd.reading.context import NOTHING_COUNTED, ReadContext
from basketd.settings.fields import flag_of
from basketd.settings.reading import Columns, Reading

Result = TypeVar("Result")
MOST_QUESTIONS = 8


class Ambiguity(BadInput):
    """A refusal that a setting would end. It knows the likeliest answer: settings by name, and columns by role."""

    def __init__(
        self,
        context: ReadContext,
        cause: str,
        remedy: str,
        line: int | None = None,
        *,
        settings: Mapping[str, str] | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(str(context.error(cause, remedy, line)))
        place = "" if line is None else f"{context.unit} {line}: "
        self.text = f"{place}{cause}. {remedy}"
        self.settings = dict(settings or {})
        self.columns = dict(columns or {})

    def answered(self, reading: Reading) -> Reading:
        answers = Reading.parse(self.settings)
        reading = replace(reading, **{name: getattr(answers, name) for name in self.settings})
        if self.columns:
            reading = replace(reading, columns=Columns(tuple((reading.named | self.columns).items())))
        return reading


def asking_at_once(read: Callable[[Reading], Result], reading: Reading, name: str, path: str | None) -> Result:
    """`read(reading)`. If that raises a question, read on with its likeliest answer to find the others, and refuse.

    `path` is the file for the command that ends the message. A table in memory has none.
    """
    questions: list[str] = []
    message = ""
    fault = ""
    while len(questions) < MOST_QUESTIONS:
        try:
            result = read(reading)
        except Ambiguity as ambiguity:
            if ambiguity.text in questions:
                break
            questions.append(ambiguity.text)
            message = message or str(ambiguity)
            reading = ambiguity.answered(reading)
        except BadInput as error:
            if not questions:
                raise
            fault = f"\nRead that way, it has a fault as well: {str(error).replace(NOTHING_COUNTED + ' ', '')}"
            break
        else:
            if not questions:
                return result
            break
    if len(questions) > 1:
        numbered = "".join(f"\n{number}. {text}" for number, text in enumerate(questions, 1))
        message = f"{name} leaves {len(questions)} questions open. {NOTHING_COUNTED}{numbered}"
    words = ["basketd", "preview", "./" + path if path.startswith("-") else path] if path else []
    for setting, value in reading.written().items():
        for each in value if isinstance(value, list) else [value]:
            words += [flag_of(setting), each]
    raise BadInput(f"{message}{fault}\nThe likeliest reading is:\n  {shlex.join(words)}")
