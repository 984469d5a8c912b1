"""Showing text that came from outside."""


def printable(text: str) -> str:
    """The text on one line, with escapes in place of whatever could steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def encodable(text: str) -> str:
    """The text with escapes for lone surrogates, which stand for bytes that were not UTF-8."""
    return text.encode(errors="backslashreplace").decode()
