"""Parses all the C types that wgpu names in one go.

cffi parses each spelling of a type on first use, and reads all of wgpu's typedefs again for it. At
25 ms each, that would add over half a second to making a device, and as much to a first result.
"""

from __future__ import annotations

from wgpu.backends.wgpu_native._ffi import ffi

_STANDARD = ("char", "uint8_t", "uint32_t", "size_t", "intptr_t", "uintptr_t")


def parse_c_types() -> None:
    """Fills cffi's table of spellings with what it would put there itself."""
    typedefs = [name for name in ffi.list_types()[0] if name.startswith("WGPU")]
    names = [*_STANDARD, *(name for name in typedefs if not name.startswith("WGPUProc"))]
    signature = ", ".join(f"{name} *" for name in ["void", *names])
    void_pointer, *pointers = ffi.typeof(f"void(*)({signature})").args
    spellings = {"void *": void_pointer}
    for name, pointer in zip(names, pointers, strict=True):
        array = ffi._backend.new_array_type(pointer, None)
        spellings |= {name: pointer.item, f"{name} *": pointer}
        spellings |= {f"{name}[]": array, f"{name} []": array}
    is_function = False
    ffi._parsed_types.update({text: (type, is_function) for text, type in spellings.items()})
