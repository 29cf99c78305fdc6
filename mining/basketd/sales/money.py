"""Money is an integer number of ten-thousandths, so that sums are exact."""

from decimal import Context, Decimal

from basketd.limits import MONEY_PLACES

PLACES = MONEY_PLACES
UNIT = 10**PLACES


def to_decimal(units: int) -> Decimal:
    """The amount without trailing zeros: 125000 gives 12.5."""
    return Context(prec=40).divide(int(units), UNIT)  # exact, whatever precision the program around us has set
