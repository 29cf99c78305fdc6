"""Other people's text, made safe for a terminal or a log."""


def inert(text: str) -> str:
    """Spell out line breaks, escape sequences, direction overrides and undecodable bytes, so that they do nothing."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in _HARMLESS else ascii(each)[1:-1] for each in text)


# What ordinary names hold: spaces, joiners, the soft hyphen, and direction marks, which act only as a letter would.
_HARMLESS = "\u00a0\u202f\u3000\u200c\u200d\u00ad\u200e\u200f\u061c"
