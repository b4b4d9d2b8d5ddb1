// A radix selection within one workgroup. Each round counts the codes of a *range* in bins, and narrows
// the range to the bin that holds the wanted rank. Every thread must call these functions, in this order.

import gpureduce::fold::state::State;
import gpureduce::quantiles::brackets::Codes;
import gpureduce::scan::workgroup::{Scanned, THREADS, scan_workgroup};

// Each thread has four bins.
const BIN_BITS: u32 = constants::BIN_BITS;
const NO_BIN = 0xffffffffu;

// The codes from `low` to `low + span`. `rank` counts among them.
struct Range { low: u32, span: u32, rank: u32 }

var<workgroup> bins: array<atomic<u32>, 4u * THREADS>;
var<workgroup> narrowed: Range;
// The bin of the rank after the wanted one.
var<workgroup> next_bin: u32;
var<private> own_bins: vec4u;

fn shift_of(range: Range) -> u32 {
    return max(32u - countLeadingZeros(range.span), BIN_BITS) - BIN_BITS;
}

fn clear_bins(thread_index: u32) {
    atomicStore(&bins[thread_index], 0u);
    atomicStore(&bins[thread_index + THREADS], 0u);
    atomicStore(&bins[thread_index + 2u * THREADS], 0u);
    atomicStore(&bins[thread_index + 3u * THREADS], 0u);
    workgroupBarrier();
    if thread_index == 0u {
        next_bin = NO_BIN;
    }
}

fn count_code(range: Range, code: u32, exists: bool, times: u32) {
    if exists & (code - range.low <= range.span) {
        atomicAdd(&bins[(code - range.low) >> shift_of(range)], times);
    }
}

fn count_codes(range: Range, four: Codes) {
    count_code(range, four.codes.x, four.exist.x, 1u);
    count_code(range, four.codes.y, four.exist.y, 1u);
    count_code(range, four.codes.z, four.exist.z, 1u);
    count_code(range, four.codes.w, four.exist.w, 1u);
}

fn scan_bins(thread_index: u32) -> Scanned {
    workgroupBarrier();
    let at = 4u * thread_index;
    own_bins = vec4(atomicLoad(&bins[at]), atomicLoad(&bins[at + 1u]), atomicLoad(&bins[at + 2u]), atomicLoad(&bins[at + 3u]));
    return scan_workgroup(State(dot(own_bins, vec4(1u))), thread_index);
}

// With no code of that rank, it gives the last code of all.
fn narrow(range: Range, scanned: Scanned, thread_index: u32) -> Range {
    let starts = scanned.before[0] + vec4(0u, own_bins.x, own_bins.x + own_bins.y, own_bins.x + own_bins.y + own_bins.z);
    let numbers = 4u * thread_index + vec4(0u, 1u, 2u, 3u);
    let holds = vec4u(range.rank - starts < own_bins);
    let holds_next = vec4u(range.rank + 1u - starts < own_bins);
    if any(holds != vec4u()) {
        let skipped = dot(holds, numbers) << shift_of(range);
        narrowed = Range(range.low + skipped, min((1u << shift_of(range)) - 1u, range.span - skipped), range.rank - dot(holds, starts));
    } else if (thread_index == 0u) & (range.rank >= scanned.total[0]) {
        narrowed = Range(0xffffffffu, 0u, 0u);
    }
    if any(holds_next != vec4u()) {
        next_bin = dot(holds_next, numbers);
    }
    return workgroupUniformLoad(&narrowed);
}
