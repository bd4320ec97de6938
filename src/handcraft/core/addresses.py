"""Network addresses as they may be shown: without a password, wherever it hides."""

import re

# A `Path` has made one slash of the two. A single letter is a Windows drive.
ADDRESS = re.compile(r"([a-z][a-z0-9+]+):(?://|(?<=tp:)/|(?<=sp:)/|(?<=ps:)/)", re.IGNORECASE)
_WITHIN_TEXT = re.compile(rf"\b{ADDRESS.pattern}(?:[^\n]*@)?\S*?(?=[:,']?(?:\s|$))", re.IGNORECASE)


def public_address(address: str) -> str:
    """Its scheme, host and path. Cameras also take passwords in a query, or as `name=value` in the path."""
    start = ADDRESS.match(address)
    assert start is not None
    rest = address[start.end() :]
    host, path = re.split(r"(?=[/?#])|\Z", rest, maxsplit=1)
    if "@" in path:  # a password with a slash in it, or in a query: no part is surely the host
        return f"{start[1].lower()}://..."
    return f"{start[1].lower()}://{host.rpartition('@')[2]}" + re.split(r"[?#;]|[^/?#;]*=", path)[0]


def without_passwords(text: str) -> str:
    """For a message that may repeat what the user typed."""
    return _WITHIN_TEXT.sub(lambda found: public_address(found[0]) if re.search("[@=]", found[0]) else found[0], text)
