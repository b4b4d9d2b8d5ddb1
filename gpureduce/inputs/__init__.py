"""What algorithms read. `_kinds.py` lists the kinds of source."""
