// Converts the states that accumulate.wesl keeps to their weighted form, when weights are first given. A
// thread has one channel of one state. A fused operator takes a dispatch for each of its parts.

import gpureduce::grid::workgroup_number;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let slot = workgroup_number(id) * constants::THREADS + thread_index;
    if slot < length::value() {
        new_words::write(slot, reweighed::converted(old_words::read(slot)));
    }
}
