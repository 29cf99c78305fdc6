import os
import random
import re
import subprocess
import sys
from decimal import ROUND_HALF_EVEN, Decimal

import pytest

from basketd import limits
from basketd.errors import BadInput, TooLarge
from tests.readers.reading import baskets, baskets_of, delivered, names_of, refusal, times_of

NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def test_comments_names_and_timestamps():
    text = "# a\n% b\n@CONVERTED\n@ITEM=1=Tea = green\n@ITEM=9=Unsold\n1 2:0:3 4:86400\n\n\t1 : 5 : 5 \n"
    delivery = delivered(text, "a.txt", time_zone="Asia/Tokyo")
    assert baskets_of(delivery) == [{"1": 3, "2": 4}, {"1": 5}]
    assert names_of(delivery) == {("1", "Tea = green"): 2}
    assert times_of(delivery) == ["1970-01-02 09:00:00", None]


def test_items_are_normalised_and_repeats_add_up():
    assert baskets("caf\u00e9 cafe\u0301 07 7", "a.dat") == [{"caf\u00e9": 2, "07": 1, "7": 1}]


def test_more_items_than_the_first_table_holds():
    wanted = [{f"item-number-{n}": 1, str(n): 1} for n in range(40_000)]
    assert baskets("\n".join(map(" ".join, wanted)), "a.dat") == wanted


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("d e:3:1", "differ in number"),
        ("d:3:1 2", "differ in number"),
        ("d:3:x", "not a number"),
        ("d:3", "items:total:utilities"),
        (":3:1", "no items"),
        ("d:3:1:noon", "timestamp"),
        ("d:3:1:1700000000000", "seconds since 1970"),
        ("d:3:1e30", "too large"),
        ("d e", "no utilities"),
        ("d\x01:1:1", "control character"),
        ("d,e:1:1", "--layout baskets"),
        ("d" * 1001 + ":1:1", "1000 characters"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    message = refusal(f"c:1:1\n{line}\nc:1:1\n", "a.txt")
    assert message.startswith("a.txt line 2: ")
    assert cause in message


def test_limits():
    assert "20,000 items" in refusal(" ".join(map(str, range(limits.BASKET_ITEMS + 1))), "a.dat")
    assert "line 2" in refusal(b"a\n" + b"b " * limits.LINE_BYTES + b"\nc\n", "a.dat", kind=TooLarge)
    assert "too large" in refusal("a:0:90000000000000\n" * 3, "a.txt")


def naive(text):
    """The format by regular expressions. None if a line is bad."""
    found, kinds = [], set()
    for line in re.split("\r\n|\r|\n", text.replace("\0", "")):
        line = line.strip(" \t")
        if not line or line[0] in "#%@":
            continue
        items, *rest = (field.split() for field in line.split(":"))
        if re.search("[\0-\x08\x0b-\x1f]", line) or not items or len(rest) not in (0, 2):
            return None
        total, utilities = rest or (["0"], ["1"] * len(items))
        if (
            len(total) != 1
            or len(utilities) != len(items)
            or not all(re.fullmatch(NUMBER, n) for n in total + utilities)
        ):
            return None
        kinds.add(len(rest))
        found.append(dict.fromkeys(items, 0))
        for item, utility in zip(items, utilities, strict=True):
            found[-1][item] += Decimal(utility).quantize(Decimal("0.0001"), ROUND_HALF_EVEN)
    return found if len(kinds) < 2 else None


def mutants(count, alphabet):
    chance = random.Random(5)
    for _ in range(count):
        data = bytearray(
            chance.choice([b"1 22 333\n4 4\nabcdefgh abcdefghi\n", b"1 2 1:9:2 3.5 -4\n@ITEM=1=x\n5:1:1\n"])
        )
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.randint(0, 2)] = bytes(chance.choices(alphabet, k=chance.randint(0, 3)))
        yield bytes(data[: chance.choice([None, None, chance.randrange(40)])])


@pytest.mark.usefixtures("any_blocks")
def test_mutated_lines_are_read_as_the_format_says_or_refused():
    outcomes = set()
    for data in mutants(1500, b"0159 \t\n\r:.-+a#\x01"):
        if re.search(rb"(?m)^[^\n:]*(:[^\n:]*){3}", data):  # timestamps have their own tests
            continue
        try:
            found = baskets(data, "a.txt")
        except BadInput:
            found = None
        assert found == naive(data.decode()), data
        outcomes.add(found is None)
    assert outcomes == {True, False}


def read_any_bytes():
    for data in mutants(3000, bytes(range(256)) + b" :\n" * 30):
        for share in ("0", "99%"):
            try:
                baskets(data, "a.txt", encoding="latin-1", bad_rows=share)
            except BadInput as error:
                assert str(error).startswith("a.txt")


def test_no_bytes_take_a_kernel_out_of_bounds(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = f"import {__name__} as tests; tests.read_any_bytes()"
    done = subprocess.run([sys.executable, "-c", script], env=checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_arrow_is_not_imported():
    script = "import sys, basketd.reading as r; r.read(b'a:1:1:5', 'a.txt'); sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
