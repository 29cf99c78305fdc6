import pytest

from basketd.numeric import stretches
from basketd.reading.formats import arrow, spmf, tables, text, workbook


@pytest.fixture(params=["whole", "in tiny blocks"])
def any_blocks(request):
    """Run again with blocks of a few rows, so that small files cross every boundary that large ones do."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "whole":
            patch.setattr(text, "BLOCK_BYTES", 50)
            patch.setattr(spmf, "BLOCK_BYTES", 30)
            patch.setattr(tables, "BLOCKS_AT_ONCE", 2)
            patch.setattr(stretches, "STRETCH_LINES", 3)
            patch.setattr(arrow, "BLOCK_ROWS", 4)
            patch.setattr(workbook, "BLOCK_CELLS", 20)
        yield
