// Adds to the table through *slots*, the workgroup's private copies of cells.
//
// Each cell has a slot of its own, unless there are too many and the slots are CACHED. Then a slot goes to
// the first cell that asks for it, and other cells that want the slot go straight to the table. Crowded cells
// tend to ask first.

import gpureduce::walks::batch::THREADS;
import gpureduce::walks::quad::CHANNELS;
import gpureduce::privatised::job::{COPIES, WORDS, start_of, table_job};

const SLOTS: u32 = constants::SLOTS;
const FREE = 0xffffffffu;

var<storage, read_write> table_words: array<atomic<u32>>;

var<workgroup> slot_words: array<atomic<u32>, SLOTS * WORDS>;
var<workgroup> slot_owners: array<atomic<u32>, SLOTS>;

// Where this workgroup's plane starts in its copy of the table.
var<private> table_start: u32 = 0u;

// Where a cell's first word is.
struct Place { word: u32, in_slot: bool }

fn slots_in_use() -> u32 {
    @if(CACHED) return SLOTS;
    @elif(GROUPED) return table_job.channels * table_job.channel_cells;
    @else return CHANNELS * table_job.channel_cells;
}

// Clears the slots. Every thread must call this, and a barrier must follow.
fn open(thread_index: u32, plane: u32, workgroup: u32) {
    table_start = workgroup % COPIES * table_job.copy_words + start_of(plane * table_job.channel_cells);
    for (var word = thread_index; word < slots_in_use() * WORDS; word += THREADS) {
        atomicStore(&slot_words[word], 0u);
        @if(CACHED) atomicStore(&slot_owners[word / WORDS], FREE);
    }
}

fn in_table(cell: u32) -> Place {
    return Place(table_start + start_of(cell), false);
}

fn place_of(channel: u32, channel_cell: u32) -> Place {
    let cell = channel * table_job.channel_cells + channel_cell;
    @if(!CACHED) return Place(cell * WORDS, true);
    @else {
        // Channels tend to crowd the same cells. The offset keeps such cells from wanting one slot.
        let slot = (cell + cell / SLOTS * 109u) % SLOTS;
        var owner = atomicLoad(&slot_owners[slot]);
        if owner == FREE {
            _ = atomicCompareExchangeWeak(&slot_owners[slot], FREE, cell);
            owner = atomicLoad(&slot_owners[slot]);
        }
        if owner == cell {
            return Place(slot * WORDS, true);
        }
        return in_table(cell);
    }
}

// Returns what the word held.
fn add(place: Place, word: u32, amount: u32) -> u32 {
    if place.in_slot {
        return atomicAdd(&slot_words[place.word + word], amount);
    }
    return atomicAdd(&table_words[place.word + word * table_job.word_step], amount);
}

fn raise(place: Place, word: u32, amount: u32) {
    if !place.in_slot {
        atomicMax(&table_words[place.word + word * table_job.word_step], amount);
    // Atomics on one address queue up, and loads do not.
    } else if amount > atomicLoad(&slot_words[place.word + word]) {
        atomicMax(&slot_words[place.word + word], amount);
    }
}

// The first word of a cell, as earlier dispatches left it.
fn first_word(cell: u32) -> u32 {
    return atomicLoad(&table_words[in_table(cell).word]);
}

fn count(place: Place) {
    _ = add(place, 0u, 1u);
}

// Notes the bits of an element in its cell. Any thread may win, so all must bring the same bits.
fn witness(place: Place, bits: u32) {
    if place.in_slot {
        atomicStore(&slot_words[place.word + 1u], bits);
    } else {
        atomicStore(&table_words[place.word + table_job.word_step], bits);
    }
}

// Adds to one word of a sum, and returns the carry: 0, 1 or −1. The words are signed digits, so a sum that
// changes sign borrows from no other word.
fn add_digit(place: Place, word: u32, digit: u32) -> u32 {
    let before = add(place, word, digit);
    let after = before + digit;
    let overflows = bitcast<i32>((before ^ after) & (digit ^ after)) < 0;
    return select(0u, select(1u, 0xffffffffu, digit >= 0x80000000u), overflows);
}

fn add_carrying(place: Place, first_word: u32, digit: u32) {
    if digit != 0u {
        // Carries are rare, so the first addition stays out of the loop, which is slow to enter.
        var carry = add_digit(place, first_word, digit);
        if carry != 0u {
            for (var word = first_word + 1u; carry != 0u && word < WORDS; word++) {
                carry = add_digit(place, word, carry);
            }
        }
    }
}

fn hand_over(slot: u32, word: u32, amount: u32) {
    @if(CACHED) let place = in_table(atomicLoad(&slot_owners[slot]));
    @else let place = in_table(slot);
    @if(CELL_MAXIMA) raise(place, word, amount);
    @else if word == 0u {
        _ = add(place, 0u, amount);
    } else {
        @if(MOMENTS) if word <= gpureduce::reduce::moment_cells::HIGH {
            raise(place, word, amount);
            return;
        }
        @if(CELL_SUMS) add_carrying(place, word, amount);
        @if(CELL_WITNESS) witness(place, amount);
    }
}

// Adds the slots to the table. Every thread must call this, after a barrier.
fn close(thread_index: u32) {
    // Neighbours take the same word of neighbouring slots, since most words of a sum are zero in all.
    let slots = slots_in_use();
    for (var nth = thread_index; nth < slots * WORDS; nth += THREADS) {
        let word = select(nth / slots, 0u, WORDS == 1u);
        let slot = nth - word * slots;
        let amount = atomicLoad(&slot_words[slot * WORDS + word]);
        if amount != 0u {
            hand_over(slot, word, amount);
        }
    }
}
