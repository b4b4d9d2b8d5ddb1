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

// By place, then by line: so neighbouring threads compare neighbouring words.
var<workgroup> held: array<Key, HELD>;

fn load(first_line: u32, rank: u32) {
    for (var nth = rank; nth < HELD; nth += THREADS) {
        var line = nth & ((1u << sort_job.line_bits) - 1u);
        var place = nth >> sort_job.line_bits;
        if keys_job.place_step == 1u {
            line = nth >> sort_job.length_bits;
            place = nth & ((1u << sort_job.length_bits) - 1u);
        }
        let key = keys[(first_line + line) * keys_job.line_step + place * keys_job.place_step];
        held[(place << sort_job.line_bits) | line] = select(LAST_KEY, key, place < keys_job.length);
    }
}

// Orders the pair of a number. Its places differ in the bits of `mask`, whose highest is `distance`.
fn exchange(pair: u32, distance: u32, mask: u32) {
    let first = 2u * pair - (pair & (distance - 1u));
    let a = held[first];
    let b = held[first ^ mask];
    if is_before(b, a) {
        held[first] = b;
        held[first ^ mask] = a;
    }
}

fn exchange_all(rank: u32, distance: u32, mask: u32) {
    workgroupBarrier();
    for (var pair = rank; pair < HELD / 2u; pair += 4u * THREADS) {
        exchange(pair, distance, mask);
        exchange(pair + THREADS, distance, mask);
        exchange(pair + 2u * THREADS, distance, mask);
        exchange(pair + 3u * THREADS, distance, mask);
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
        // The first step compares each run with its neighbour reversed, so that all runs rise.
        for (var distance = merged; distance >= lines; distance /= 2u) {
            exchange_all(rank, distance, select(distance, 2u * merged - lines, distance == merged));
        }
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
