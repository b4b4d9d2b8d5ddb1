"""Stable sorts: of an array by radix, of short lines in a workgroup, and of groups."""
