"""What a kernel is: its nodes, types and operations, and the rules that it keeps."""
