"""Money is an integer number of ten-thousandths, so that sums are exact."""

from decimal import Decimal

from basketd.limits import MONEY_PLACES

PLACES = MONEY_PLACES
UNIT = 10**PLACES


def to_decimal(units: int) -> Decimal:
    """The amount without trailing zeros: 125000 gives 12.5."""
    whole, fraction = divmod(abs(units), UNIT)
    digits = f"{whole}.{fraction:0{PLACES}}".rstrip("0").rstrip(".")
    return Decimal(f"-{digits}" if units < 0 else digits)
