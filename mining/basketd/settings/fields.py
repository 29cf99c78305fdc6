"""A group of settings is a frozen dataclass whose fields know their help text and how to parse themselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from basketd.errors import BadSetting


def setting(
    default: Any, parse: Callable[[str], Any], metavar: str, help: str, *, many: bool = False, heading: str = ""
) -> Any:
    """Declare a field. `str(value)` must parse back to the value. With `many`, it holds a tuple of values.

    With a `heading`, --help lists it under that and not under its group's.
    """
    metadata = {"parse": parse, "metavar": metavar, "help": help, "many": many, "heading": heading}
    return field(default=default, metadata=metadata)


def flag_of(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def switch(help: str) -> Any:
    """Declare a field that is off unless its flag is given."""
    return setting(False, _true_or_false, "", help)


def _true_or_false(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError("choose true or false")
    return text.lower() in ("true", "1")


def whole_number(at_least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isascii() and text.isdigit() and at_least <= int(text) < 2**62):
            raise ValueError(f"give a whole number, {at_least} or more")
        return int(text)

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError("choose from " + ", ".join(choices))
        return text

    return parse


@dataclass(frozen=True)
class Group:
    """Settings that belong together. A subclass is a frozen dataclass, with a `setting` or a `switch` for each."""

    @classmethod
    def names(cls) -> list[str]:
        return [each.name for each in fields(cls)]

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Build the group from the values that it has a field for. None stands for the default."""
        parsed: dict[str, Any] = {}
        for each in fields(cls):
            if (value := values.get(each.name)) is None:
                continue
            several = value if each.metadata["many"] and isinstance(value, list | tuple) else [value]
            try:
                results = tuple(each.metadata["parse"](str(one).strip()) for one in several)
            except ValueError as error:
                raise BadSetting(f"{flag_of(each.name)} {value!r} cannot be used: {error}.") from None
            parsed[each.name] = results if each.metadata["many"] else results[0]
        return cls(**parsed)

    def written(self) -> dict[str, str | list[str]]:
        """The settings as text that `parse` takes back. Those that are unset are left out."""
        return {
            each.name: [str(one) for one in value] if each.metadata["many"] else str(value)
            for each in fields(self)
            if (value := getattr(self, each.name)) is not None
        }
