"""A cursor holds the items of all earlier pages, so any process and any model can go on from it."""

import base64
import hashlib
import hmac
import re
from itertools import accumulate

from penchant.errors import InvalidInput

_SIGNATURE_LENGTH = 24  # characters


def to_cursor(secret: bytes, query: str, shown: list[int]) -> str:
    """The gaps between the sorted ids, in a Rice code: 1,000 of a million take 2,000 characters."""
    ordered = sorted(shown)
    width = max((ordered[-1] // len(ordered)).bit_length() - 1, 1)
    bits, before = 1 << 5 | width, 0
    for item in ordered:
        high, low, before = (item - before) >> width, (item - before) % (1 << width), item
        bits = ((bits + 1 << high) - 1) << width + 1 | low  # so many ones, a zero, and the rest
    content = _as_text(bits.to_bytes((bits.bit_length() + 7) // 8))
    return _signature(secret, query, content) + content


def from_cursor(secret: bytes, query: str, cursor: str) -> list[int]:
    signature, content = cursor[:_SIGNATURE_LENGTH], cursor[_SIGNATURE_LENGTH:]
    if not (
        cursor.isascii() and hmac.compare_digest(signature, _signature(secret, query, content))
    ):
        raise InvalidInput(
            "cursor: is not the `next` of a list for this user with these controls, or has ended "
            "with its secret; ask for the first page again."
        )
    bits = f"{int.from_bytes(base64.urlsafe_b64decode(content + '==')):b}"
    width = int(bits[1:6], 2)
    gaps = re.findall(f"(1*)0(.{{{width}}})", bits[6:])
    return list(accumulate(len(high) << width | int(low, 2) for high, low in gaps))


def _signature(secret: bytes, query: str, content: str) -> str:
    signed = hashlib.blake2s(f"cursor {query} {content}".encode(), key=secret).digest()
    return signed.hex()[:_SIGNATURE_LENGTH]


def _as_text(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).rstrip(b"=").decode()
