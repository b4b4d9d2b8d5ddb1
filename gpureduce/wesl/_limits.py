"""How much the linker accepts. Input past a limit is refused with a WeslError."""

MAX_MODULE_LENGTH = 4 * 2**20

# WGSL promises 127 levels of braces. A level costs at most four Python frames, which leaves
# the caller about half of the interpreter's default stack.
MAX_NESTING = 128
# Until its `>` comes, a template looks like a comparison. WGSL promises lists of 2,047 of those.
MAX_OPEN_ANGLES = 4096

TOO_LONG = f"this module is longer than the limit of {MAX_MODULE_LENGTH // 2**20} MiB; split it"
TOO_DEEP = f"this is nested deeper than the limit of {MAX_NESTING} levels; name some of its parts"

# For reflection: NumPy describes neither larger types nor more axes. WGSL promises 15 levels.
MAX_TYPE_SIZE = 2**31 - 1
MAX_TYPE_DEPTH = 30
