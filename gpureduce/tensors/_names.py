"""The order of names, where a format or a folder keeps none."""

import re


def numbers_by_value(name: str) -> list[str]:
    """A key for sorting that puts layer 2 before layer 10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]
