from contextlib import closing

import pytest

from basketd import limits
from basketd.errors import TooLarge
from basketd_daemon.engine.errors import Busy
from basketd_daemon.spool import Spool, Spools


@pytest.fixture
def spools(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UPLOADS_IN_MEMORY_BYTES", 10)
    monkeypatch.setattr(limits, "UPLOADS_ON_DISK_BYTES", 30)
    monkeypatch.setattr(limits, "DELIVERY_BYTES", 25)
    return Spools(tmp_path)


def test_spools_share_memory_then_disk_and_give_both_back(spools):
    for _ in range(2):
        with closing(Spool(spools, "a")) as first, closing(Spool(spools, "b")) as second:
            assert (first.hold(b"123456"), second.hold(b"abcd"), first.hold(b"7")) == (True, True, False)
            first.write(b"7" * 19)
            assert second.hold(b"efghij")
            assert (first.source.read_bytes(), second.source) == (b"123456" + b"7" * 19, b"abcdefghij")
            with pytest.raises(Busy):
                second.write(b"k")


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(spools):
    with closing(Spool(spools, "endless.csv")) as spool:
        spool.write(b"x" * 25)
        with pytest.raises(TooLarge, match=r"endless\.csv"):
            spool.write(b"x")
