"""What a view cannot know from the baskets."""

from dataclasses import dataclass
from typing import ClassVar

from basketd.settings.fields import Group, setting


@dataclass(frozen=True)
class Look(Group):
    heading: ClassVar[str] = "Look"

    title: str = setting("Your shop", str, "TEXT", "The shop's name, for the heading.")
    currency: str = setting("", str, "SIGN", "Put this before amounts of money: £, € or CHF. Default: nothing.")
