// The operator with which a kernel scans its own counts. Its elements have a type of their own.

alias Acc = u32;

fn identity() -> u32 { return 0u; }
fn combine(a: u32, b: u32) -> u32 { return a + b; }
