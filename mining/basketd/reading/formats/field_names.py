"""What the readers of nested records must be told about the names of fields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from basketd.reading.context import ReadContext, listed
from basketd.reading.questions import Ambiguity


@dataclass(frozen=True)
class FieldNames:
    """JSON and Parquet may hold a basket's items in a list. To make a table of them, one must know which list.

    The names that shops use are the next step's knowledge, so it hands them in.
    """

    is_item_list: Callable[[str], bool]  # like `items` or `lines`
    is_figure: Callable[[str], bool]  # a quantity, a price or an amount
    has_role: Callable[[str], bool]  # any name that a column is recognised by
    name_a_basket: Callable[[Iterable[str]], bool]  # whether one of these is a basket's id
    name_an_item: Callable[[Iterable[str]], bool]

    def list_of_items(self, context: ReadContext, lists: Iterable[str]) -> str | None:
        """Of the fields that hold lists, the one that holds a basket's items."""
        lists = list(lists)
        given = context.reading.named
        chosen = [name for name in lists if name in (given.get("items"), given.get("item", "").partition(".")[0])]
        chosen = chosen or [name for name in lists if self.is_item_list(name.rpartition(".")[2])]
        if len(chosen) > 1:
            remedy = f"Say which, like --columns items={chosen[0]}."
            raise Ambiguity(context, f"{listed(chosen)} could each be the items", remedy, columns={"items": chosen[0]})
        return chosen[0] if chosen else None
