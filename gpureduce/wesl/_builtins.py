"""The names that WGSL, with wgpu's extensions, declares in every module."""

import re

SCALAR_SIZES = {"bool": 4, "f16": 2, "f32": 4, "i32": 4, "u32": 4, "f64": 8, "i64": 8, "u64": 8}
# As in `1.5f` and `vec2f`.
SUFFIXES = {"h": "f16", "f": "f32", "lf": "f64", "i": "i32", "li": "i64", "u": "u32", "lu": "u64"}

BUILT_IN_TYPE = re.compile(
    "|".join(SCALAR_SIZES)
    + r"""| vec[234][fhiu]? | mat[234]x[234][fh]? | array | atomic | ptr | binding_array
    | sampler(_comparison)? | texture_(\dd|cube|depth|external|multisampled|storage)\w*""",
    re.VERBOSE,
)
_OTHER_BUILT_IN = re.compile(
    r"""abs | a?(cos|sin|tan)h? | all | any | arrayLength | atan2 | bitcast | ceil | clamp | cross
    | count(LeadingZeros|OneBits|TrailingZeros) | degrees | determinant | distance
    | dot(4[IU]8Packed)? | (dpd[xy]|fwidth)(Coarse|Fine)? | (exp|log)2? | (extract|insert)Bits
    | faceForward | first(Leading|Trailing)Bit | floor | fma | fract | frexp | inverseSqrt | ldexp
    | length | max | min | mix | modf | normalize | pow | quantizeToF16 | radians | reflect
    | refract | reverseBits | round | saturate | select | sign | smoothstep | sqrt | step
    | transpose | trunc | (un)?pack[24]x\w+ | (storage|workgroup)Barrier | workgroupUniformLoad
    | (atomic|quad|rayQuery|subgroup|texture)[A-Z]\w+
    | (r|rg|rgb|rgba|bgra)\d\w*(norm|int|float)
    | function | private | workgroup | uniform | storage | immediate | read | write | read_write""",
    re.VERBOSE,
)


def is_built_in(name: str) -> bool:
    return bool(BUILT_IN_TYPE.fullmatch(name) or _OTHER_BUILT_IN.fullmatch(name))
