// Counts a run on the GPU, so that recording the same commands again makes nothing new.

var<storage, read_write> runs: u32;

@compute @workgroup_size(1)
fn main() {
    runs++;
}
