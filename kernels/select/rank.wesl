// Writes the best k candidates in order. A workgroup finds a candidate's place by counting the better
// candidates.

import gpureduce::select::candidates::{Candidate, candidates};
import gpureduce::quantiles::keys::{key_of, top_job};
import gpureduce::quantiles::targets::{RadixKey, is_before};
import gpureduce::soft::value::from_bits;

const THREADS: u32 = constants::THREADS;

struct RankJob { workgroups: u32 }

var<uniform> rank_job: RankJob;
// For each of the best: the value's one or two words, and the index. Then how many there are.
var<storage, read_write> best_words: array<u32>;

var<workgroup> candidate_count: u32;
var<workgroup> better: atomic<u32>;

@if(VALUE_64) const WORDS = 4u;
@else const WORDS = 2u;

fn key_at(place: u32) -> RadixKey {
    let entry = candidates.entries[place];
    return key_of(from_bits(entry.bits), entry.index);
}

fn write_best(place: u32, entry: Candidate) {
    if place >= top_job.wanted {
        return;
    }
    best_words[place * WORDS] = entry.bits.x;
    @if(VALUE_64) best_words[place * WORDS + 1u] = entry.bits.y;
    best_words[place * WORDS + WORDS / 2u] = entry.index;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    if thread_index == 0u {
        candidate_count = atomicLoad(&candidates.count);
        atomicStore(&better, 0u);
    }
    let count = workgroupUniformLoad(&candidate_count);
    for (var own = workgroup.x; own < count; own += rank_job.workgroups) {
        let key = key_at(own);
        var found = 0u;
        for (var place = thread_index; place < count; place += THREADS) {
            found += u32(is_before(key_at(place), key));
        }
        atomicAdd(&better, found);
        workgroupBarrier();
        if thread_index == 0u {
            write_best(atomicExchange(&better, 0u), candidates.entries[own]);
        }
        workgroupBarrier();
    }
    if thread_index == 0u && workgroup.x == 0u {
        best_words[top_job.wanted * WORDS] = min(count, top_job.wanted);
    }
}
