// Scans a tile of any length, for CPUs, long blocks and large accumulators. Each thread has a block
// of consecutive quads, and reads it twice. See scan/striped.wesl for the contract.

import gpureduce::fold::cascade;
import gpureduce::fold::state::{State, combine_states};
import gpureduce::scan::job::scan_job;
import gpureduce::scan::output::write_quad;
import gpureduce::scan::quad::{Prefixes, scan_quad};
import gpureduce::scan::workgroup::{Scanned, scan_workgroup};

alias Held = Scanned;

fn read_prefixes(tile: vec3u, quad: u32) -> Prefixes {
    return scan_quad(walk::read_quad(tile, quad, walk::is_whole(tile)));
}

fn take_up(tile: vec3u, rank: u32) -> Held {
    var block = cascade::empty_cascade();
    for (var quad = rank * scan_job.trips; quad < (rank + 1u) * scan_job.trips; quad++) {
        block = cascade::append(block, read_prefixes(tile, quad)[3]);
    }
    return scan_workgroup(cascade::total(block), rank);
}

fn write_tile(tile: vec3u, rank: u32, carry: State, held: Held) {
    let before_block = combine_states(carry, held.before);
    var block = cascade::empty_cascade();
    for (var quad = rank * scan_job.trips; quad < (rank + 1u) * scan_job.trips; quad++) {
        let prefixes = read_prefixes(tile, quad);
        write_quad(tile, quad, combine_states(before_block, cascade::total(block)), prefixes);
        block = cascade::append(block, prefixes[3]);
    }
}
