"""How pandas, R, Polars and databases write that there is no value. An item like `NONE` is spelled otherwise."""

MISSING_WORDS = ("nan", "NaN", "NA", "N/A", "<NA>", "None", "null", "NULL", "\\N")
