"""Explains a shader that uses a type which its device lacks."""

import re
from collections.abc import Collection

from gpureduce._errors import DeviceError

# For each optional feature: the WGSL that needs it, and the types to name in an error.
_FEATURES = {
    "shader-f64": (r"\bf64\b|\dlf\b", "float64", "float32"),
    "shader-int64": (r"\b[iu]64\b|\dl[iu]\b", "a 64-bit integer", "32-bit integers"),
}


def require_features(text: str, features: Collection[str]) -> None:
    """Raises a DeviceError if the WGSL `text` needs a feature that is not among `features`."""
    for feature, (pattern, type, substitute) in _FEATURES.items():
        if feature not in features and re.search(pattern, text):
            raise DeviceError(
                f'This shader uses {type}, which needs the device feature "{feature}". '
                f"Use {substitute}, or a Python function, which needs no feature, or "
                "gr.default_device(), which has the feature if its GPU does."
                + " Apple GPUs lack float64."
                * (type == "float64")
            )
