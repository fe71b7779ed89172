"""Users' text, made safe for a terminal."""

import unicodedata


def printable(text: str) -> str:
    """`text` on one line, with any characters that would steer the terminal spelt out."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) == "Cc" else character
        for character in text
    )
