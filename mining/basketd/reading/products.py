"""--products, for those who ask questions. Without that setting, nothing here imports Arrow."""

from pathlib import Path

from basketd.errors import BadSetting
from basketd.sales.products import NO_PRODUCT_FILE, ProductFile
from basketd.settings.reading import Reading


def current_products(reading: Reading, state: Path | None = None) -> ProductFile:
    """The file as it is now or, if that is refused, as it last was. A copy in `state` serves after a restart.

    Raises BadSetting if no version of it can be had.
    """
    if reading.products is None:
        return NO_PRODUCT_FILE
    from basketd.reading.columns.product_file import watched

    file = watched(reading.products, reading)
    if state is not None:
        file.keep_copy_in(state)
    table, problem = file.current()
    if table is None:
        raise BadSetting(f"--products cannot be used. {problem}")
    return table.products
