// The operator with which scatter.wesl scans its counts. The keys have a type of their own.

alias Acc = u32;

fn identity() -> u32 { return 0u; }
fn combine(a: u32, b: u32) -> u32 { return a + b; }
