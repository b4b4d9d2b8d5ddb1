// Lists the *runs* of neighbouring elements that share a key, as runs.wesl packs them. A thread has one quad.
//
// It runs twice. With MARKS it notes two words for each block of 32 elements: `changes` has a bit for each
// element whose key differs from the key before it, and `starts` has those of the bits whose element is in a
// group. After a scan of the blocks' counts, the second dispatch writes the runs.

import gpureduce::fold::lift::keys_of;
import gpureduce::grid::workgroup_number;
import gpureduce::reduce::runs::{BLOCK, packed_run};

const THREADS: u32 = constants::THREADS;
const BLOCK_QUADS = BLOCK / 4u;

struct RunsJob { groups: u32 }
struct Marks { changes: u32, starts: u32 }

var<uniform> runs_job: RunsJob;
var<storage, read_write> block_marks: array<Marks>;
// With MARKS, how many runs each block has. Afterwards, the running total of those counts.
var<storage, read_write> block_counts: array<u32>;
var<storage, read_write> run_keys: array<u32>;
var<storage, read_write> runs: array<u32>;

var<workgroup> last_keys: array<u32, THREADS>;
var<workgroup> changes: array<atomic<u32>, THREADS / BLOCK_QUADS>;
var<workgroup> starts: array<atomic<u32>, THREADS / BLOCK_QUADS>;

fn keys_at(quad: u32) -> vec4u {
    let tile = vec3(quad, 0u, 0u);
    walk::enter(tile);
    return keys_of(walk::read_quad(tile, 0u, walk::is_whole(tile)), runs_job.groups);
}

fn bits_of(flags: vec4<bool>, quad: u32) -> u32 {
    return dot(vec4u(flags), vec4(1u, 2u, 4u, 8u)) << (quad % BLOCK_QUADS * 4u);
}

fn mark(quad: u32, thread_index: u32) {
    let keys = keys_at(quad);
    let block = thread_index / BLOCK_QUADS;
    let is_first = thread_index % BLOCK_QUADS == 0u;
    last_keys[thread_index] = keys.w;
    if is_first {
        atomicStore(&changes[block], 0u);
        atomicStore(&starts[block], 0u);
    }
    workgroupBarrier();
    let differ = keys != vec4(select(last_keys[max(thread_index, 1u) - 1u], ~0u, is_first), keys.xyz);
    if any(differ) {
        atomicOr(&changes[block], bits_of(differ, quad));
        atomicOr(&starts[block], bits_of(differ & (keys < vec4(runs_job.groups)), quad));
    }
    workgroupBarrier();
    if is_first & (quad < length::value()) {
        let marks = Marks(atomicLoad(&changes[block]), atomicLoad(&starts[block]));
        block_marks[quad / BLOCK_QUADS] = marks;
        block_counts[quad / BLOCK_QUADS] = countOneBits(marks.starts);
    }
}

fn write_run(place: u32, key: u32, marks: Marks, runs_to_end: u32) {
    let bit = place % BLOCK;
    if ((marks.starts >> bit) & 1u) != 0u {
        let nth = runs_to_end - countOneBits(marks.starts >> bit);
        run_keys[nth] = key;
        runs[nth] = packed_run(place, min(countTrailingZeros((marks.changes >> bit) >> 1u) + 1u, BLOCK - bit));
    }
}

fn write_runs(quad: u32) {
    let marks = block_marks[quad / BLOCK_QUADS];
    let runs_to_end = block_counts[quad / BLOCK_QUADS];
    if (marks.starts & bits_of(vec4(true), quad)) != 0u {
        let keys = keys_at(quad);
        write_run(4u * quad, keys.x, marks, runs_to_end);
        write_run(4u * quad + 1u, keys.y, marks, runs_to_end);
        write_run(4u * quad + 2u, keys.z, marks, runs_to_end);
        write_run(4u * quad + 3u, keys.w, marks, runs_to_end);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let quad = workgroup_number(id) * THREADS + thread_index;
    @if(MARKS) mark(quad, thread_index);
    @else if quad < length::value() {
        write_runs(quad);
    }
}
