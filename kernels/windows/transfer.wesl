// Loads a tile, and stores its outputs. Neighbouring threads take neighbouring places.
// States lie in a plane for each of their words, so that those threads touch neighbouring words.
//
// The package `block` has a namesake of each function here that takes `nth`, which calls it BLOCK times.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::walks::quad::CHANNELS;
import gpureduce::windows::job::{
    BLOCK, THREADS, column_and_row, is_long, long_position, own_piece, own_tile, period_and_cell,
    short_position, slide_job, slot_of, thread, tile,
};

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
    workgroupBarrier();
    if is_long() && slide_job.makes_totals == 0u {
        let piece = own_piece();
        // A piece past the last period has no middle, and no output either.
        let slot = slot_of(piece.cell, slide_job.middle_steps);
        if piece.exists && slot < slide_job.middle_slots {
            tile[piece.last] = accumulator_words::read_middle(slot);
        }
        workgroupBarrier();
    }
}

fn store(nth: u32) {
    let position = positions[nth];
    if all((column_and_row(place_of(nth)) < slide_job.tile_outputs) & (position < slide_job.outputs)) {
        var state = tile[place_of(nth)];
        let slot = slide_job.first_output + slot_of(position, slide_job.output_steps);
        // With KNOWN_COUNT, each pass takes the mean of the last one's means.
        @if(KNOWN_COUNT) {
            let start = vec2i(position - slide_job.lead);
            let lengths = min(start + vec2i(slide_job.window), vec2i(slide_job.inputs)) - max(start, vec2i());
            gpureduce::ops::window_mean::window_count = u32(lengths.x * lengths.y);
            if slide_job.finishes == 0u && slide_job.has_whole_windows != 0u {
                state = op::lift(op::finish(state), 0u);
            }
        }
        if slide_job.finishes != 0u {
            gpureduce::outputs::slots::write_result(slot, state);
        } else {
            accumulator_words::write(slot, state);
        }
    }
}

fn store_tile() {
    if slide_job.makes_totals == 0u {
        block::store();
    } else {
        let piece = own_piece();
        if piece.exists && all(piece.cell < slide_job.outputs) {
            accumulator_words::write(slot_of(piece.cell, slide_job.output_steps), tile[piece.first]);
        }
    }
}
