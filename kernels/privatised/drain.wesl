// Takes words from the table, in a dispatch after the counting. Taking leaves zeros, so no run needs to clear
// the table.

import gpureduce::privatised::job::{WORDS, start_of, table_job};

var<storage, read_write> table_words: array<u32>;

fn take_four(at: vec4u) -> vec4u {
    let words = vec4(table_words[at.x], table_words[at.y], table_words[at.z], table_words[at.w]);
    table_words[at.x] = 0u;
    table_words[at.y] = 0u;
    table_words[at.z] = 0u;
    table_words[at.w] = 0u;
    return words;
}

fn word_of(channel: u32, cell: u32, word: u32) -> u32 {
    return start_of(channel * table_job.channel_cells + cell) + word * table_job.word_step;
}

// Reads a word and leaves it. It is only for tables of sums, which have one copy.
fn peek(channel: u32, cell: u32, word: u32) -> u32 {
    return table_words[word_of(channel, cell, word)];
}

// Takes a word of a cell from all copies: counts add up, and witnesses are equal or zero.
fn take(channel: u32, cell: u32, word: u32) -> u32 {
    let first = word_of(channel, cell, word);
    @if(SPREAD) {
        let a = take_four(first + vec4(0u, 1u, 2u, 3u) * table_job.copy_words);
        let b = take_four(first + vec4(4u, 5u, 6u, 7u) * table_job.copy_words);
        let either = a | b;
        return select(either.x | either.y | either.z | either.w, dot(a + b, vec4(1u)), word == 0u);
    }
    @else {
        let held = table_words[first];
        // Most words of a sum are zero already. For plain counts, the test would make each load wait.
        if WORDS == 1u || held != 0u {
            table_words[first] = 0u;
        }
        return held;
    }
}
