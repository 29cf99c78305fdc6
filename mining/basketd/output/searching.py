"""Text as a search compares it. The report's own search is given the same two rules, so that both find the same."""

import re
import unicodedata

IGNORED = "[\u0300-\u036f\u064b-\u065f'`‘’ʼ\"“”„\u00ad\u200b-\u200f]"
"""Accents, quotes of any shape, and marks that cannot be seen."""

PLAIN_LETTERS = {"Æ": "AE", "Œ": "OE", "Ø": "O", "Ł": "L", "Đ": "D", "–": "-", "—": "-", "‐": "-"}
"""What Unicode does not part into a plain letter and an accent."""


def searchable(text: str) -> str:
    """So that creme finds Crème, and 50’s finds 50's.

    >>> searchable("Crème 50’s Smørrebrød")
    'CREME 50S SMORREBROD'
    """
    text = re.sub(IGNORED, "", unicodedata.normalize("NFKD", text)).upper()
    return text if text.isascii() else text.translate(str.maketrans(PLAIN_LETTERS))
