// Finds and writes the quantile of one bracket, with one workgroup. See brackets.wesl.
//
// After a miss the workgroup reads the whole source by itself. That is slow, but dispatches that stood
// ready for so rare a case would cost every run a third more.
//
// With ROWS there is no bracket. The workgroup reads the row that its y numbers.

import gpureduce::quantiles::brackets::{Codes, are_nan, bracket_counts, bracket_job, codes_at, element_count, sample_seed};
import gpureduce::quantiles::narrow::{NO_BIN, Range, clear_bins, count_code, count_codes, narrow, next_bin, scan_bins, shift_of};
import gpureduce::quantiles::ranks::{Ranks, ranks_of};
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};
import gpureduce::radix::value_of;
import gpureduce::scan::workgroup::THREADS;

var<storage, read> bracket_ends: vec4u;
var<storage, read> candidates: array<vec4u>;

// Where to look: between two flat indices of the source, or among candidates. The ends of a bracket
// were only counted, and so come with their counts.
struct Search { range: Range, elements: vec2u, candidates: u32, ends: vec2u, at_ends: vec2u }
struct RowJob { length: u32 }

var<uniform> row_job: RowJob;
var<workgroup> shared_search: Search;
var<workgroup> ranks: Ranks;
// The least code past the range.
var<workgroup> next_code: atomic<u32>;
// Set if nothing is selected, or a NaN is.
var<workgroup> is_void: atomic<u32>;
var<private> own_next: u32 = 0xffffffffu;

fn plan_search(bracket: u32) -> Search {
    let total = element_count() - atomicLoad(&bracket_counts.left_out);
    let below = atomicLoad(&bracket_counts.brackets[bracket].below);
    let up_to_low = atomicLoad(&bracket_counts.brackets[bracket].up_to_low);
    let up_to_high = atomicLoad(&bracket_counts.brackets[bracket].up_to_high);
    let found = atomicLoad(&bracket_counts.brackets[bracket].candidates);
    let is_valid = (total != 0u) & (atomicLoad(&bracket_counts.nans) == 0u);
    let ends = select(bracket_ends.xy, bracket_ends.zw, bracket == 1u);
    ranks = ranks_of(bracket, total);
    let rank = select(ranks.low, total - 1u - ranks.high, bracket_job.flips[bracket] != 0u);
    var search = Search(Range(ends.x, ends.y - ends.x, rank - below), vec2u(), found, ends, vec2(up_to_low - below, up_to_high - up_to_low - found));
    if (rank < below) | (rank + ranks.high - ranks.low >= up_to_high) | (found > bracket_job.room) | !is_valid {
        search = Search(Range(0u, 0xffffffffu, rank), vec2(0u, element_count() * u32(is_valid)), 0u, ends, vec2u());
    }
    atomicStore(&is_void, u32(!is_valid));
    return search;
}

// Only the last round looks for the code past the range.
fn take(range: Range, four: Codes) {
    count_codes(range, four);
    if shift_of(range) == 0u {
        let later = select(~vec4u(), four.codes, four.exist & (four.codes > vec4(range.low + range.span)));
        own_next = min(own_next, min(min(later.x, later.y), min(later.z, later.w)));
    }
}

fn count_all(search: Search, range: Range, bracket: u32, thread_index: u32) {
    own_next = 0xffffffffu;
    @if(!ROWS) {
        let first = bracket * bracket_job.room / 4u;
        var quad = thread_index;
        for (; quad + 3u * THREADS < search.candidates / 4u; quad += 4u * THREADS) {
            let at = first + quad + vec4(0u, 1u, 2u, 3u) * THREADS;
            let loaded = array(candidates[at.x], candidates[at.y], candidates[at.z], candidates[at.w]);
            take(range, Codes(loaded[0], vec4(true)));
            take(range, Codes(loaded[1], vec4(true)));
            take(range, Codes(loaded[2], vec4(true)));
            take(range, Codes(loaded[3], vec4(true)));
        }
        for (; 4u * quad < search.candidates; quad += THREADS) {
            take(range, Codes(candidates[first + quad], 4u * quad + vec4(0u, 1u, 2u, 3u) < vec4(search.candidates)));
        }
    }
    for (var flat = search.elements.x + thread_index; flat < search.elements.y; flat += 8u * THREADS) {
        let a = codes_at(flat + vec4(0u, 1u, 2u, 3u) * THREADS, search.elements.y);
        let b = codes_at(flat + vec4(4u, 5u, 6u, 7u) * THREADS, search.elements.y);
        take(range, Codes(a.codes ^ vec4(bracket_job.flips[bracket]), a.exist));
        take(range, Codes(b.codes ^ vec4(bracket_job.flips[bracket]), b.exist));
        @if(ROWS) if range.span == 0xffffffffu && any(are_nan(a) | are_nan(b)) {
            atomicStore(&is_void, 1u);
        }
    }
    @if(!ROWS) if thread_index == 0u {
        count_code(range, search.ends.x, true, search.at_ends.x);
        count_code(range, search.ends.y, true, search.at_ends.y);
        own_next = select(own_next, min(own_next, search.ends.y), search.at_ends.y != 0u);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let bracket = workgroup.x;
    walk::enter(vec3u());
    if thread_index == 0u {
        @if(ROWS) {
            shared_search = Search(Range(0u, 0xffffffffu, 0u), (workgroup.y + vec2(0u, 1u)) * row_job.length, 0u, vec2u(), vec2u());
            atomicStore(&is_void, 0u);
        }
        @else shared_search = plan_search(bracket);
        atomicStore(&next_code, 0xffffffffu);
    }
    let search = workgroupUniformLoad(&shared_search);
    var range = search.range;
    var last_low = 0u;
    // The last round has a bin for each code, so it also finds the next rank if that is in its range.
    var is_last = false;
    while !is_last {
        is_last = shift_of(range) == 0u;
        last_low = range.low;
        clear_bins(thread_index);
        count_all(search, range, bracket, thread_index);
        if is_last {
            atomicMin(&next_code, own_next);
        }
        let scanned = scan_bins(thread_index);
        var wanted = range;
        // Only the first round tells how many elements of a row are selected.
        @if(ROWS) if range.span == 0xffffffffu {
            if thread_index == 0u {
                ranks = ranks_of(bracket, scanned.total[0]);
                atomicOr(&is_void, u32(scanned.total[0] == 0u));
            }
            workgroupBarrier();
            wanted.rank = ranks.low;
        }
        range = narrow(wanted, scanned, thread_index);
    }
    let next = select(last_low + next_bin, atomicLoad(&next_code), next_bin == NO_BIN);
    let codes = vec2(range.low, select(next, range.low, ranks.low == ranks.high)) ^ vec2(bracket_job.flips[bracket]);
    for (var nth = thread_index; nth < result_job.quantiles; nth += THREADS) {
        if fraction_places[nth] == bracket {
            write_quantile(nth, workgroup.y, value_of(min(codes.x, codes.y)), value_of(max(codes.x, codes.y)), ranks.weight, atomicLoad(&is_void) == 0u);
        }
    }
    @if(!ROWS) if (thread_index == 0u) & (bracket == 0u) {
        sample_seed++;
    }
}
