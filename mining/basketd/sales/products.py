"""What a shop's product file says about its products, apart from their prices."""

from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class ProductFile:
    """One version of the file. It is compared by identity."""

    names: dict[str, str] = field(default_factory=dict)  # by id
    ids_named: dict[str, list[str]] = field(default_factory=dict)  # the reverse
    groups: dict[str, dict[str, str]] = field(default_factory=dict)  # by level and id
    old_codes: dict[str, str] = field(default_factory=dict)  # the id of the product that each means
    problem: str | None = None  # why a later version was refused

    @property
    def warning(self) -> str | None:
        return self.problem and f"The product file is refused, and its last good version stays in use. {self.problem}"


NO_PRODUCT_FILE = ProductFile()
