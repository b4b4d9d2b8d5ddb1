// Takes from the table, in a later dispatch. That leaves zeros, so no run needs to clear it first.

import gpureduce::tally::job::tally_job;

var<storage, read_write> tally_table: array<u32>;

fn take_four(at: vec4u) -> vec4u {
    let words = vec4(tally_table[at.x], tally_table[at.y], tally_table[at.z], tally_table[at.w]);
    tally_table[at.x] = 0u;
    tally_table[at.y] = 0u;
    tally_table[at.z] = 0u;
    tally_table[at.w] = 0u;
    return words;
}

fn word_of(channel: u32, cell: u32, word: u32) -> u32 {
    return (channel * tally_job.channel_cells + cell) * tally_job.cell_step + word * tally_job.word_step;
}

// For a table with sums, which has only one copy.
fn peek(channel: u32, cell: u32, word: u32) -> u32 {
    return tally_table[word_of(channel, cell, word)];
}

// Takes a word of a cell from all copies: counts add up, and witnesses are equal or zero.
fn take(channel: u32, cell: u32, word: u32) -> u32 {
    let first = word_of(channel, cell, word);
    @if(SPREAD) {
        let a = take_four(first + vec4(0u, 1u, 2u, 3u) * tally_job.copy_words);
        let b = take_four(first + vec4(4u, 5u, 6u, 7u) * tally_job.copy_words);
        let either = a | b;
        return select(either.x | either.y | either.z | either.w, dot(a + b, vec4(1u)), word == 0u);
    }
    @else {
        let held = tally_table[first];
        if held != 0u {
            tally_table[first] = 0u;
        }
        return held;
    }
}
