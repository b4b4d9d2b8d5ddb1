"""What a frozen program needs that no import statement leads to."""

from PyInstaller.utils.hooks import copy_metadata, get_package_paths

_, kernels = get_package_paths("gpureduce.kernels")

hiddenimports = ["gpureduce.kernels"]
# In a checkout the shaders lie beside the package, where `collect_data_files` misplaces them.
datas = [(kernels, "gpureduce/kernels")]
# `gpureduce --version` reads the metadata.
datas += copy_metadata("gpureduce")
