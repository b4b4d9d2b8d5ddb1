// Writes the best k finalists in order. A workgroup finds one's place by counting the better ones.

import gpureduce::choosing::finalists::finalists;
import gpureduce::quantiles::code::code_of;
import gpureduce::quantiles::goals::{Code, is_before, select_job};
import gpureduce::quantiles::shortlist::{Entry, value_of};

const THREADS: u32 = constants::RANKING_THREADS;

// For each of the best: the value's one or two words, and the index. Then how many there are.
var<storage, read_write> best_words: array<u32>;

var<workgroup> better: atomic<u32>;

@if(VALUE_64) const WORDS = 4u;
@else const WORDS = 2u;

fn code_at(place: u32) -> Code {
    let entry = finalists.entries[place];
    return code_of(value_of(entry), entry.index);
}

fn write_best(place: u32, entry: Entry) {
    best_words[place * WORDS] = entry.low;
    @if(VALUE_64) best_words[place * WORDS + 1u] = entry.high;
    best_words[place * WORDS + WORDS / 2u] = entry.index;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let own = workgroup.x;
    let count = atomicLoad(&finalists.count);
    if rank == 0u {
        atomicStore(&better, 0u);
    }
    workgroupBarrier();
    if own < count {
        let code = code_at(own);
        var found = 0u;
        for (var place = rank; place < count; place += THREADS) {
            found += u32(is_before(code_at(place), code));
        }
        atomicAdd(&better, found);
    }
    workgroupBarrier();
    if rank == 0u && own < count && atomicLoad(&better) < select_job.wanted {
        write_best(atomicLoad(&better), finalists.entries[own]);
    }
    if rank == 0u && own == 0u {
        best_words[select_job.wanted * WORDS] = min(count, select_job.wanted);
    }
}
