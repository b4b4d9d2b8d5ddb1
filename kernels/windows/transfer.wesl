// Loads a tile, and stores its outputs. Neighbouring threads take neighbouring places.
// States lie in a plane for each of their words, so that those threads touch neighbouring words.
//
// The package `block` has a namesake of each function here that takes `nth`, which calls it BLOCK times.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::ops::window_mean;
import gpureduce::walks::quad::CHANNELS;
import gpureduce::windows::job::{
    BLOCK, THREADS, column_and_row, is_long, long_position, own_piece, own_tile, period_and_cell,
    short_position, slide_job, slot_of, thread, tile,
};
import gpureduce::windows::overflow;

var<storage, read> input_states: array<u32>;
var<storage, read> middle_states: array<u32>;
var<storage, read_write> output_states: array<u32>;

@if(STATES) alias Loaded = op::Acc;
@else alias Loaded = source::Element;

var<private> positions: array<vec2u, BLOCK>;
var<private> loaded: array<Loaded, BLOCK>;
var<private> first_cell: vec2u;

fn input_word(slot: u32, word: u32) -> u32 {
    return input_states[word * slide_job.input_slots + slot];
}

fn middle_word(slot: u32, word: u32) -> u32 {
    return middle_states[word * slide_job.middle_slots + slot];
}

fn write_word(slot: u32, word: u32, bits: u32) {
    output_states[word * slide_job.output_slots + slot] = bits;
}

fn place_of(nth: u32) -> u32 {
    return thread + nth * THREADS;
}

fn locate_short(nth: u32) {
    positions[nth] = short_position(column_and_row(place_of(nth)));
}

fn locate_long(nth: u32) {
    positions[nth] = long_position(column_and_row(place_of(nth)), first_cell);
}

@if(STATES)
fn load(nth: u32) {
    loaded[nth] = accumulator_words::read_input(slot_of(positions[nth] - slide_job.lead, slide_job.input_steps));
}

// It fetches one element four times, and compilers drop the other three.
@else
fn load(nth: u32) {
    let at = positions[nth] - slide_job.lead;
    @if(IMAGE) let y_z = select(vec2(at.y, own_tile.z), vec2(own_tile.z, at.y), slide_job.is_transposed != 0u);
    @if(IMAGE) let coordinates = Coordinates(vec4(at.x), vec4(y_z.x), vec4(y_z.y));
    @else let coordinates = Coordinates(vec4(slot_of(at, slide_job.input_steps)), vec4u(), vec4u());
    let fetched = source::fetch(coordinates, false);
    var x = fetched[0][0];
    @if(CHANNELS_2) if own_tile.w % CHANNELS == 1u { x = fetched[1 % source::CHANNELS][0]; }
    @if(CHANNELS_3) if own_tile.w % CHANNELS == 2u { x = fetched[2 % source::CHANNELS][0]; }
    @if(CHANNELS_4) if own_tile.w % CHANNELS == 3u { x = fetched[3 % source::CHANNELS][0]; }
    loaded[nth] = x;
}

fn lift(nth: u32) {
    let inside = all(positions[nth] - slide_job.lead < slide_job.inputs);
    @if(STATES) var state = op::identity();
    @if(STATES) if inside {
        state = loaded[nth];
    }
    @else let state = gpureduce::fold::lift::lift_element(loaded[nth], own_tile.w % CHANNELS, 0u, inside);
    tile[place_of(nth)] = state;
}

// In the second round of overflow.wesl, shrinks what the tile has loaded.
@if(KNOWN_COUNT)
fn shrink_tile() {
    for (var nth = 0u; nth < slide_job.block; nth++) {
        let total = tile[place_of(nth)];
        tile[place_of(nth)] = window_mean::shrunk(total);
        @if(STATES) if !gpureduce::element::real_is_finite(total) {
            let at = column_and_row(place_of(nth));
            let position = select(short_position(at), long_position(at, first_cell), is_long());
            let slot = slot_of(position - slide_job.lead, slide_job.input_steps);
            tile[place_of(nth)] = accumulator_words::read_input(slot + slide_job.input_slots / 2u);
        }
    }
}

fn middle_at(slot: u32) -> op::Acc {
    var middle = accumulator_words::read_middle(slot);
    @if(KNOWN_COUNT) if window_mean::is_shrunk {
        let stored = accumulator_words::read_middle(slot + slide_job.middle_slots / 2u);
        middle = gpureduce::real::choose(stored, window_mean::shrunk(middle), gpureduce::element::real_is_finite(middle));
    }
    return middle;
}

// Every thread must call this.
fn load_tile() {
    @if(!STATES) source::enter(own_tile.w / CHANNELS);
    if is_long() {
        first_cell = period_and_cell();
        block::locate_long();
    } else {
        block::locate_short();
    }
    block::load();
    block::lift();
    @if(KNOWN_COUNT) if window_mean::is_shrunk {
        shrink_tile();
    }
    workgroupBarrier();
    if is_long() && slide_job.makes_totals == 0u {
        let piece = own_piece();
        // A piece past the last period has no middle, and no output either.
        let slot = slot_of(piece.cell, slide_job.middle_steps);
        if piece.exists && slot < slide_job.middle_slots {
            tile[piece.last] = middle_at(slot);
        }
        workgroupBarrier();
    }
}

fn write_state(slot: u32, state: op::Acc) {
    @if(KNOWN_COUNT) accumulator_words::write(slot + select(0u, slide_job.output_slots / 2u, window_mean::is_shrunk), state);
    @else accumulator_words::write(slot, state);
}

fn is_stored(nth: u32, state: op::Acc) -> bool {
    @if(KNOWN_COUNT && !BOUNDED) return overflow::stores(nth, state);
    @else return true;
}

fn store(nth: u32) {
    let position = positions[nth];
    let state = tile[place_of(nth)];
    let has_output = all((column_and_row(place_of(nth)) < slide_job.tile_outputs) & (position < slide_job.outputs));
    if has_output && is_stored(nth, state) {
        let slot = slide_job.first_output + slot_of(position, slide_job.output_steps);
        @if(KNOWN_COUNT) {
            let start = vec2i(position - slide_job.lead);
            let lengths = min(start + vec2i(slide_job.window), vec2i(slide_job.inputs)) - max(start, vec2i());
            window_mean::window_count = u32(lengths.x * lengths.y);
        }
        if slide_job.finishes != 0u {
            gpureduce::outputs::slots::write_result(slot, state);
        } else {
            write_state(slot, state);
            // The next pass takes the mean of this one's means.
            @if(KNOWN_COUNT) if slide_job.has_whole_windows != 0u {
                accumulator_words::write(slot, op::finish(state));
            }
        }
    }
}

fn store_tile() {
    if slide_job.makes_totals == 0u {
        block::store();
    } else {
        let piece = own_piece();
        if piece.exists && all(piece.cell < slide_job.outputs) && is_stored(0u, tile[piece.first]) {
            write_state(slot_of(piece.cell, slide_job.output_steps), tile[piece.first]);
        }
    }
}
