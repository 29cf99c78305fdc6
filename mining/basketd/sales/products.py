"""What a shop's product file says about its products, apart from their prices."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

LONGEST_BARCODE = 14
Value = TypeVar("Value")


class ById(Mapping[str, Value]):
    """A column of the file. A spreadsheet saves 007 as 7, so where no id of the file begins with 0, 007 finds 7."""

    def __init__(self, values: dict[str, Value], *, may_have_lost_zeros: bool) -> None:
        self._values = values
        self._may_have_lost_zeros = may_have_lost_zeros

    def __getitem__(self, item: str) -> Value:
        value: Value | None = self.get(item)
        if value is None:
            raise KeyError(item)
        return value

    def get(self, item: str, default: Any = None, /) -> Any:
        """Written out, as a level asks this for every product, and `Mapping.get` is slow."""
        is_padded = self._may_have_lost_zeros and item[:1] == "0" and item.isdigit() and item not in self._values
        return self._values.get(item.lstrip("0") or "0" if is_padded else item, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@dataclass(frozen=True, eq=False)
class ProductFile:
    """One version of the file. It is compared by identity."""

    names: Mapping[str, str] = field(default_factory=dict)  # by id
    ids_named: dict[str, list[str]] = field(default_factory=dict)  # the reverse
    groups: dict[str, Mapping[str, str]] = field(default_factory=dict)  # by level and id
    old_codes: Mapping[str, str] = field(default_factory=dict)  # the id of the product that each means
    may_have_lost_zeros: bool = False  # see ById
    problem: str | None = None  # why a later version was refused

    @cached_property
    def old_codes_of(self) -> Mapping[str, list[str]]:
        """By today's id."""
        by_product: dict[str, list[str]] = {}
        for old, product in self.old_codes.items():
            by_product.setdefault(product, []).append(old)
        return ById(by_product, may_have_lost_zeros=self.may_have_lost_zeros)

    def spellings(self, items: Iterable[str]) -> Iterator[str]:
        """The ways in which the sales may write these ids of the file."""
        for item in items:
            yield item
            if self.may_have_lost_zeros and item.isdigit():
                yield from (item.zfill(width) for width in range(len(item) + 1, LONGEST_BARCODE + 1))

    @property
    def warning(self) -> str | None:
        return self.problem and f"The product file is refused, and its last good version stays in use. {self.problem}"


NO_PRODUCT_FILE = ProductFile()
