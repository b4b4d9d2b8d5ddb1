// Sorts as many lines as fit in workgroup memory. They come from a plain buffer: the source, or a copy by
// stage.wesl. Lines are padded to a power of two. Padding, and elements that are left out, get keys with all
// bits set and so come last.
//
// A key tells neither a zero's sign nor a NaN's bits. With KEEPS_BITS, a workgroup that meets −0 or NaN sorts
// a second time, by *class* (negative, zero, positive, NaN) and then by place. That tells which zero or NaN
// of the source belongs at each place, and only those are written again.

import gpureduce::grid::workgroup_number;
import gpureduce::radix::{sort_key, sort_order, value_of};
import gpureduce::element::is_nan;
import gpureduce::order::{Key, Unsigned, is_before, is_same, to_key, to_canonical_key};
import gpureduce::sort::network::{Entries, HELD, entries_at, set_entries, sort_runs, swizzled};
import gpureduce::sort::sorted::{Bits, groups_job, to_bits, to_value};

const THREADS = HELD / 16u;

struct SortLinesJob { length: u32, length_bits: u32, line_bits: u32 }

var<uniform> sort_lines_job: SortLinesJob;
var<storage, read> staged_values: array<Bits>;
var<storage, read> staged_flags: array<u32>;
var<storage, read_write> values_out: array<Bits>;
var<storage, read_write> indices_out: array<u32>;
var<storage, read_write> counts_out: array<u32>;

var<workgroup> has_lost_bits: atomic<u32>;
var<private> is_by_class: bool = false;

// Four elements of the workgroup's lines.
struct Elements { lines: vec4u, places: vec4u, entries: vec4u, positions: vec4u, exist: vec4<bool> }

// Neighbouring threads take elements that are neighbours in the buffer.
fn elements_of(first_line: u32, nth: u32, thread_index: u32) -> Elements {
    let numbers = (4u * nth + vec4(0u, 1u, 2u, 3u)) * THREADS + thread_index;
    let are_rows = groups_job.place_step == 1u;
    let own = select(numbers & vec4((1u << sort_lines_job.line_bits) - 1u), numbers >> vec4(sort_lines_job.length_bits), are_rows);
    let places = select(numbers >> vec4(sort_lines_job.line_bits), numbers & vec4((1u << sort_lines_job.length_bits) - 1u), are_rows);
    let lines = first_line + own;
    let exist = (lines < vec4(groups_job.groups)) & (places < vec4(sort_lines_job.length));
    let positions = select(vec4u(), lines * groups_job.group_step + places * groups_job.place_step, exist);
    return Elements(lines, places, (own << vec4(sort_lines_job.length_bits)) | places, positions, exist);
}

fn load_one(four: ptr<function, Entries>, elements: Elements, k: u32) {
    let x = to_value(staged_values[elements.positions[k]]);
    var key = sort_key(x);
    @if(KEEPS_BITS) {
        let is_zero = is_same(to_canonical_key(x), Key());
        let is_negative = is_before(to_key(x), Key());
        if is_nan(x) | (is_zero & is_negative) {
            atomicStore(&has_lost_bits, 1u);
        }
        let kind = select(select(select(2u, 0u, is_negative), 1u, is_zero), 3u, is_nan(x)) ^ (sort_order.flips & 3u);
        key = select(key, Unsigned(kind * HELD + elements.places[k]), is_by_class);
    }
    @if(FILTERED) let absent = select(~0u, 0u, elements.exist[k] & (staged_flags[elements.positions[k]] != 0u));
    @else let absent = select(~0u, 0u, elements.exist[k]);
    @if(VALUE_64) (*four).high[k] = key.y | absent;
    @if(VALUE_64) (*four).low[k] = key.x | absent;
    @else (*four).low[k] = key | absent;
    (*four).place[k] = elements.places[k] | absent;
}

fn load_four(elements: Elements) -> Entries {
    var four = Entries();
    load_one(&four, elements, 0u);
    load_one(&four, elements, 1u);
    load_one(&four, elements, 2u);
    load_one(&four, elements, 3u);
    return four;
}

// Without PLACES, the caller makes sure that no selected element has the last key.
fn are_selected(four: Entries) -> vec4<bool> {
    @if(PLACES) return four.place != ~vec4u();
    @elif(VALUE_64) return (four.low & four.high) != ~vec4u();
    @else return four.low != ~vec4u();
}

fn staged_at(line: u32, place: u32) -> Bits {
    return staged_values[line * groups_job.group_step + min(place, sort_lines_job.length - 1u) * groups_job.place_step];
}

fn element_of(four: Entries, line: u32, k: u32) -> Bits {
    @if(KEEPS_BITS) if is_by_class {
        return staged_at(line, four.low[k] % HELD);
    }
    @if(PLACES) return staged_at(line, four.place[k]);
    @elif(VALUE_64) return to_bits(value_of(Unsigned(four.low[k], four.high[k]) ^ Unsigned(sort_order.flips)));
    @else return to_bits(value_of(four.low[k] ^ sort_order.flips));
}

fn store_four(elements: Elements) {
    let four = entries_at(swizzled(elements.entries));
    let is_last = elements.places + 1u == vec4(sort_lines_job.length);
    @if(FILTERED) let selected = are_selected(four);
    @else let selected = vec4(true);
    @if(FILTERED) let ends = is_last | !are_selected(entries_at(swizzled((elements.entries + 1u) % HELD)));
    @else let ends = is_last;
    // The thread with a line's last selected element writes the line's count. If none is selected, the first
    // thread does.
    let tells_count = select(elements.places == vec4u(), ends, selected);
    let counts = select(vec4u(), elements.places + 1u, selected);
    let lines = min(elements.lines, vec4(groups_job.groups - 1u));
    @if(VALUES) var values = array(element_of(four, lines.x, 0u), element_of(four, lines.y, 1u), element_of(four, lines.z, 2u), element_of(four, lines.w, 3u));
    @else var values = array<Bits, 4>();
    store_one(elements, four, values[0], counts.x, tells_count.x, 0u);
    store_one(elements, four, values[1], counts.y, tells_count.y, 1u);
    store_one(elements, four, values[2], counts.z, tells_count.z, 2u);
    store_one(elements, four, values[3], counts.w, tells_count.w, 3u);
}

fn store_one(elements: Elements, four: Entries, value: Bits, count: u32, tells_count: bool, k: u32) {
    let is_zero_or_nan = ((four.low[k] / HELD) ^ sort_order.flips) % 2u == 1u;
    if elements.exist[k] & (!is_by_class | is_zero_or_nan) {
        @if(VALUES) values_out[elements.positions[k]] = value;
        @if(INDICES) indices_out[elements.positions[k]] = four.place[k];
        if tells_count {
            counts_out[elements.lines[k]] = count;
        }
    }
}

fn sort_lines(first_line: u32, thread_index: u32) {
    for (var nth = 0u; nth < 4u; nth += 2u) {
        let a = elements_of(first_line, nth, thread_index);
        let b = elements_of(first_line, nth + 1u, thread_index);
        let loaded = array(load_four(a), load_four(b));
        set_entries(swizzled(a.entries), loaded[0]);
        set_entries(swizzled(b.entries), loaded[1]);
    }
    sort_runs(thread_index, sort_lines_job.length_bits);
    workgroupBarrier();
    for (var nth = 0u; nth < 4u; nth++) {
        store_four(elements_of(first_line, nth, thread_index));
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let first_line = workgroup_number(id) << sort_lines_job.line_bits;
    @if(KEEPS_BITS) {
        atomicStore(&has_lost_bits, 0u);
        workgroupBarrier();
        var rounds = 1u;
        for (var round = 0u; round < rounds; round++) {
            is_by_class = round == 1u;
            sort_lines(first_line, thread_index);
            rounds = 1u + workgroupUniformLoad(&has_lost_bits);
        }
    }
    @else sort_lines(first_line, thread_index);
}
