"""Internal: devices, formats, pipelines, dispatches and readback."""
