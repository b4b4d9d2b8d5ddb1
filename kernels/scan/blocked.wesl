// Scans a tile of any length, for CPUs, long blocks and large accumulators. Each thread has a block of
// consecutive quads. It reads them once in `load_tile`, for their total, and again in `write_tile`. Every
// thread must call both, with a barrier in between.

import gpureduce::fold::cascade;
import gpureduce::fold::state::{State, combine_states};
import gpureduce::scan::job::scan_job;
import gpureduce::scan::output::{write_after, write_quad};
import gpureduce::scan::quad::{Prefixes, scan_quad};
import gpureduce::scan::span::{Span, store_run, span_of_run};
import gpureduce::scan::workgroup::{Scanned, scan_workgroup};

alias LoadedTile = Scanned;

fn read_prefixes(tile: vec3u, quad: u32) -> Prefixes {
    return scan_quad(walk::read_quad(tile, quad, walk::is_whole(tile)));
}

fn load_tile(tile: vec3u, thread_index: u32) -> LoadedTile {
    var block = cascade::empty_cascade();
    for (var quad = thread_index * scan_job.iterations; quad < (thread_index + 1u) * scan_job.iterations; quad++) {
        block = cascade::append(block, read_prefixes(tile, quad)[3]);
    }
    let own = cascade::total(block);
    let scanned = scan_workgroup(own, thread_index);
    @if(CAPPED) store_run(thread_index, own, scanned);
    return scanned;
}

fn write_tile(tile: vec3u, thread_index: u32, span: Span, loaded: LoadedTile) {
    @if(CAPPED) let own = span_of_run(span, thread_index);
    @else let own = Span(combine_states(span.start, loaded.before), State(), State());
    var block = cascade::empty_cascade();
    for (var quad = thread_index * scan_job.iterations; quad < (thread_index + 1u) * scan_job.iterations; quad++) {
        let prefixes = read_prefixes(tile, quad);
        @if(CAPPED) write_quad(tile, quad, own, cascade::total(block), Prefixes(
            cascade::total_with(block, prefixes[0]),
            cascade::total_with(block, prefixes[1]),
            cascade::total_with(block, prefixes[2]),
            cascade::total_with(block, prefixes[3]),
        ));
        @else write_after(tile, quad, own, cascade::total(block), prefixes);
        block = cascade::append(block, prefixes[3]);
    }
}
