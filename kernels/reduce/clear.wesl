// Fills slots with the state of no elements.

import gpureduce::fold::state::empty_state;

struct ClearJob { first_workgroup: u32, slots: u32 }

var<uniform> clear_job: ClearJob;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let slot = clear_job.first_workgroup * constants::THREADS + id.x;
    if slot < clear_job.slots {
        state_words::write_partial(slot, empty_state());
    }
}
