// A radix selection within one workgroup, whose x is a distinct q and whose y is a row.
//
// Each round reads the row, counts the keys of a *range* in bins, and narrows the range to the bin that
// holds the wanted rank. The last round has a bin for each key.

import gpureduce::element::is_nan;
import gpureduce::fold::state::State;
import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::quantiles::ranks::{Ranks, ranks_of};
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};
import gpureduce::radix::{radix_key, value_of};
import gpureduce::scan::workgroup::{Scanned, THREADS, scan_workgroup};

// Each thread has four bins.
const BIN_BITS: u32 = constants::BIN_BITS;
const GREATEST_KEY: u32 = constants::GREATEST_KEY;

// `size` has the columns and rows of an image, or for an array its number of elements and 1.
struct RowsJob { size: vec2u, row_length: u32, has_layers: u32 }
// The keys from `low` to `low + span`. `rank` counts among them.
struct Range { low: u32, span: u32, rank: u32 }

var<uniform> rows_job: RowsJob;

var<workgroup> bins: array<atomic<u32>, 4u * THREADS>;
var<workgroup> ranks: Ranks;
var<workgroup> narrowed: Range;
// The key of the element after the wanted element, which interpolation needs too.
var<workgroup> next_key: atomic<u32>;
// Set if nothing is selected, or a NaN is.
var<workgroup> is_void: atomic<u32>;

// The least of this thread's keys that lie past the range.
var<private> own_next: u32 = GREATEST_KEY;

fn shift_of(range: Range) -> u32 {
    return max(32u - countLeadingZeros(range.span), BIN_BITS) - BIN_BITS;
}

fn fetch(flat: vec4u) -> array<source::Element, 4> {
    let rows = flat / rows_job.size.x;
    var at = Coordinates(flat - rows * rows_job.size.x, rows, vec4u());
    if rows_job.has_layers != 0u {
        at = Coordinates(at.x, rows % rows_job.size.y, rows / rows_job.size.y);
    }
    return source::fetch(at, false)[0];
}

fn count_element(range: Range, x: source::Element, inside: bool) {
    if inside && selection::is_selected(x) {
        let value = selection::value(x, 0u);
        let key = radix_key(value);
        if key - range.low <= range.span {
            atomicAdd(&bins[(key - range.low) >> shift_of(range)], 1u);
        }
        own_next = select(own_next, min(own_next, key), key > range.low + range.span);
        if is_nan(value) {
            atomicStore(&is_void, 1u);
        }
    }
}

fn count_four(range: Range, x: array<source::Element, 4>, inside: vec4<bool>) {
    count_element(range, x[0], inside.x);
    count_element(range, x[1], inside.y);
    count_element(range, x[2], inside.z);
    count_element(range, x[3], inside.w);
}

// Every thread must call this. It gives the counts of the thread's bins.
fn count_row(range: Range, row: u32, thread_index: u32) -> vec4u {
    let own = 4u * thread_index;
    atomicStore(&bins[own], 0u);
    atomicStore(&bins[own + 1u], 0u);
    atomicStore(&bins[own + 2u], 0u);
    atomicStore(&bins[own + 3u], 0u);
    workgroupBarrier();
    own_next = GREATEST_KEY;
    let end = (row + 1u) * rows_job.row_length;
    // FXC wants the same iterations in every thread, since a barrier follows within the caller's loop.
    for (var first = row * rows_job.row_length; first < end; first += 8u * THREADS) {
        let at = first + thread_index + vec4(0u, 1u, 2u, 3u) * THREADS;
        let fetched = array(fetch(at), fetch(at + 4u * THREADS));
        count_four(range, fetched[0], at < vec4(end));
        count_four(range, fetched[1], at + 4u * THREADS < vec4(end));
    }
    workgroupBarrier();
    return vec4(atomicLoad(&bins[own]), atomicLoad(&bins[own + 1u]), atomicLoad(&bins[own + 2u]), atomicLoad(&bins[own + 3u]));
}

// Every thread must call this. If the row is empty, the range ends up as one key all the same.
fn narrow(range: Range, counts: vec4u, scanned: Scanned, thread_index: u32) -> Range {
    let starts = scanned.before[0] + vec4(0u, counts.x, counts.x + counts.y, counts.x + counts.y + counts.z);
    let numbers = 4u * thread_index + vec4(0u, 1u, 2u, 3u);
    let holds = vec4u(range.rank - starts < counts);
    if any(holds != vec4u()) {
        let skipped = dot(holds, numbers) << shift_of(range);
        narrowed = Range(range.low + skipped, (1u << shift_of(range)) - 1u, range.rank - dot(holds, starts));
    } else if (thread_index == 0u) & (scanned.total[0] == 0u) {
        narrowed = Range();
        atomicStore(&is_void, 1u);
    }
    if shift_of(range) == 0u {
        let holds_next = vec4u(range.rank + 1u - starts < counts);
        atomicMin(&next_key, select(own_next, range.low + dot(holds_next, numbers), any(holds_next != vec4u())));
    }
    return workgroupUniformLoad(&narrowed);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    source::enter(0u);
    atomicStore(&is_void, 0u);
    atomicStore(&next_key, GREATEST_KEY);
    var range = Range(0u, GREATEST_KEY, 0u);
    while range.span != 0u {
        let counts = count_row(range, workgroup.y, thread_index);
        let scanned = scan_workgroup(State(dot(counts, vec4(1u))), thread_index);
        var wanted = range;
        // Only the first round tells how many elements are selected.
        if range.span == GREATEST_KEY {
            if thread_index == 0u {
                ranks = ranks_of(workgroup.x, scanned.total[0]);
            }
            workgroupBarrier();
            wanted.rank = ranks.low;
        }
        range = narrow(wanted, counts, scanned, thread_index);
    }
    let high = select(atomicLoad(&next_key), range.low, ranks.low == ranks.high);
    for (var nth = thread_index; nth < result_job.quantiles; nth += THREADS) {
        if fraction_places[nth] == workgroup.x {
            write_quantile(nth, workgroup.y, value_of(range.low), value_of(high), ranks.weight, atomicLoad(&is_void) == 0u);
        }
    }
}
