import re
from pathlib import Path

import pytest

from tests.readers.reading import baskets_of, delivered, names_of

MANUAL = (Path(__file__).parents[2] / "docs/input.md").read_text("utf-8")


@pytest.mark.parametrize(("extension", "text"), re.findall(r"(?s)```(csv|txt|jsonl)\n(.*?)```", MANUAL))
def test_each_example_sells_tea(extension, text):
    delivery = delivered(text, f"example.{extension}")
    assert "tea" in baskets_of(delivery)[0] or any(name == "Tea" for _, name in names_of(delivery))
