"""wgpu's C types are parsed at once, on import."""

import subprocess
import sys

from wgpu.backends.wgpu_native._ffi import ffi

FIRST_RESULT = """
import gpureduce as gr
from wgpu.backends.wgpu_native._ffi import ffi
texture = gr.default_device().create_texture(
    size=(4, 4, 1), format="r32float", usage="TEXTURE_BINDING"
)
known = set(ffi._parsed_types)
print(gr.reduce(texture, gr.ops.count), sorted(set(ffi._parsed_types) - known))
"""


def test_a_first_result_parses_no_type():
    run = subprocess.run([sys.executable, "-c", FIRST_RESULT], capture_output=True, text=True)
    assert run.stdout == "16 []\n", run.stderr


def test_the_types_are_those_that_cffi_would_parse():
    for text in "WGPUBufferDescriptor *", "WGPUBindGroupEntry[]", "uint32_t []", "size_t", "void *":
        # A spelling that is new to the table is parsed.
        assert ffi._parsed_types[text] == (ffi.typeof(f"  {text}"), False)
