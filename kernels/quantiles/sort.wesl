// Sorts as many lines as fit in workgroup memory, with a bitonic network, and picks their quantiles.

import gpureduce::quantiles::keys::{Key, LAST_KEY, dropped, is_before, keys, keys_job, value_of};
import gpureduce::quantiles::ranks::ranks_of;
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};

const THREADS: u32 = constants::THREADS;
const HELD: u32 = constants::HELD;

struct SortJob {
    first_workgroup: u32,
    // The number, among all results, of the first line of the keys.
    first_line: u32,
    // Lines are padded to 2^length_bits keys, and a workgroup has 2^line_bits of them.
    length_bits: u32,
    line_bits: u32,
}

var<uniform> sort_job: SortJob;

// The same place of all lines is adjacent, so that neighbouring threads compare neighbouring words.
var<workgroup> held: array<Key, HELD>;

// A key, and where it goes in `held`.
struct Loaded { key: Key, at: u32 }

fn load_key(first_line: u32, nth: u32) -> Loaded {
    var line = nth & ((1u << sort_job.line_bits) - 1u);
    var place = nth >> sort_job.line_bits;
    if keys_job.place_step == 1u {
        line = nth >> sort_job.length_bits;
        place = nth & ((1u << sort_job.length_bits) - 1u);
    }
    let key = keys[(first_line + line) * keys_job.line_step + place * keys_job.place_step];
    return Loaded(select(LAST_KEY, key, place < keys_job.length), (place << sort_job.line_bits) | line);
}

// Fills `held` four keys at a time, so that the loads overlap.
fn load(first_line: u32, rank: u32) {
    for (var nth = rank; nth < HELD; nth += 4u * THREADS) {
        let a = load_key(first_line, nth);
        let b = load_key(first_line, nth + THREADS);
        let c = load_key(first_line, nth + 2u * THREADS);
        let d = load_key(first_line, nth + 3u * THREADS);
        held[a.at] = a.key;
        held[b.at] = b.key;
        held[c.at] = c.key;
        held[d.at] = d.key;
    }
}

fn ordered(a: Key, b: Key) -> array<Key, 2> {
    @if(VALUE_64) return array(select(a, b, is_before(b, a)), select(b, a, is_before(b, a)));
    @else return array(min(a, b), max(a, b));
}

// Multiplies the bits from `lowest` up, which leaves zeros there.
fn with_gap(nth: u32, lowest: u32, factor: u32) -> u32 {
    return (nth & ~(lowest - 1u)) * factor + (nth & (lowest - 1u));
}

// A *step* of the network orders the pairs whose places differ in the bits of `mask`, the highest
// of which is `distance`. A thread takes four keys, so that it can make the step of half that
// distance too. Without `is_double`, its second pair is just another of this step.
fn exchange(nth: u32, distance: u32, mask: u32, is_double: bool) {
    let first = select(with_gap(nth, distance, 2u), with_gap(nth, distance / 2u, 4u), is_double);
    let second = select(with_gap(nth + HELD / 4u, distance, 2u), first + distance / 2u, is_double);
    let a = ordered(held[first], held[first ^ mask]);
    let b = ordered(held[second], held[second ^ mask]);
    var lower = array(a[0], b[0]);
    var upper = array(a[1], b[1]);
    var later = vec2(first, second) ^ vec2(mask);
    if is_double {
        lower = ordered(a[0], b[0]);
        upper = ordered(a[1], b[1]);
        later = vec2(min(later.x, later.y), max(later.x, later.y));
    }
    held[first] = lower[0];
    held[second] = lower[1];
    held[later.x] = upper[0];
    held[later.y] = upper[1];
}

fn exchange_all(rank: u32, distance: u32, mask: u32, is_double: bool) {
    workgroupBarrier();
    for (var nth = rank; nth < HELD / 4u; nth += 2u * THREADS) {
        exchange(nth, distance, mask, is_double);
        exchange(nth + THREADS, distance, mask, is_double);
    }
}

// Merges runs of `merged` keys. The first step pairs each run with its neighbour reversed.
fn merge_runs(rank: u32, merged: u32, lines: u32) {
    var distance = merged;
    var mask = 2u * merged - lines;
    while distance > lines {
        exchange_all(rank, distance, mask, true);
        distance /= 4u;
        mask = distance;
    }
    if distance == lines {
        exchange_all(rank, distance, mask, false);
    }
}

fn pick(first_line: u32, nth: u32) {
    let own = nth & ((1u << sort_job.line_bits) - 1u);
    let line = first_line + own;
    if line < keys_job.lines {
        let count = keys_job.length - atomicLoad(&dropped[2u * line]);
        let ranks = ranks_of(fraction_places[nth >> sort_job.line_bits], count);
        write_quantile(
            nth >> sort_job.line_bits,
            sort_job.first_line + line,
            value_of(held[(ranks.low << sort_job.line_bits) | own]),
            value_of(held[(ranks.high << sort_job.line_bits) | own]),
            ranks.weight,
            (count != 0u) & (atomicLoad(&dropped[2u * line + 1u]) == 0u),
        );
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) id: vec3u) {
    let lines = 1u << sort_job.line_bits;
    let first_line = (sort_job.first_workgroup + id.x) * lines;
    load(first_line, rank);
    for (var merged = lines; merged < HELD; merged *= 2u) {
        merge_runs(rank, merged, lines);
    }
    workgroupBarrier();
    for (var nth = rank; nth < lines * result_job.quantiles; nth += THREADS) {
        pick(first_line, nth);
    }
    storageBarrier();
    for (var word = rank; word < 2u * min(lines, keys_job.lines - first_line); word += THREADS) {
        atomicStore(&dropped[2u * first_line + word], 0u);
    }
}
