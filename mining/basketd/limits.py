"""Every stated limit. The table in docs/reliability.md lists the same figures."""

MIB = 1 << 20

DELIVERY_BYTES = 2048 * MIB  # as sent, and once decompressed
LINE_BYTES = 4 * MIB
BASKET_ITEMS = 20_000
NAME_CHARACTERS = 1000
HISTORY_BASKETS = 2**31 - 1  # supports are 32-bit
TOTAL_UTILITY = 2**61  # the sum of absolute utilities in a delivery or a window, in units of 0.0001
