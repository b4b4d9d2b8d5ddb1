from tests.scan.conftest import short_batches_on_swiftshader  # noqa: F401
