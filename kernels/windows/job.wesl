// Where a workgroup's tile lies. See slide.wesl for the terms.
//
// A *place* counts through the tile, row by row. The *position* of an element is the x and y of the
// output whose window starts with that element.

const THREADS: u32 = constants::THREADS;
// How many places each thread has.
const BLOCK: u32 = constants::BLOCK;
const PLACES = THREADS * BLOCK;
// A position outside every array.
const NOWHERE = 0x80000000u;

struct SlideJob {
    first_tile: vec3u,
    // Each channel or plane has workgroups of its own.
    numbers: u32,
    // The extents of the input and of the output, and the window's size.
    inputs: vec2u,
    outputs: vec2u,
    window: vec2u,
    // An element's x and y in the input are its position less this.
    lead: vec2u,
    // What a step along x, y, the layers and the numbers adds to a slot, and the slots of one word.
    input_steps: vec4u,
    output_steps: vec4u,
    middle_steps: vec4u,
    input_slots: u32,
    output_slots: u32,
    middle_slots: u32,
    first_output: u32,
    tile_window: vec2u,
    // The places before this column and row have outputs.
    tile_outputs: vec2u,
    // The operands of `divided`, for the tile's width and for a piece's length.
    by_width: vec2u,
    by_piece: vec2u,
    // For a long window, 1 for its axis. Otherwise both are 0.
    long_axis: vec2u,
    tile_width: u32,
    piece_length: u32,
    tile_pieces: u32,
    cell_length: u32,
    period_cells: u32,
    // What the pass writes: the totals of cells, results, or else states.
    makes_totals: u32,
    finishes: u32,
    // Whether its states are of whole windows, and not middles.
    has_whole_windows: u32,
    // For an image: whether y and the layers have changed roles.
    is_transposed: u32,
    // BLOCK, where no compiler can see it. Loops up to this stay loops, and so are quick to compile.
    block: u32,
}

var<uniform> slide_job: SlideJob;
var<workgroup> tile: array<op::Acc, PLACES>;

var<private> thread: u32 = 0u;
// The tile's column and row among the tiles, its layer, and its channel or plane.
var<private> own_tile: vec4u;

fn enter(thread_index: u32, id: vec3u) {
    thread = thread_index;
    own_tile = vec4(id.x / slide_job.numbers, id.yz, id.x % slide_job.numbers);
}

// Divides a number below 2¹⁴ with a multiplier and a shift, which is much quicker than `/`.
fn divided(number: u32, by: vec2u) -> u32 {
    return (number * by.x) >> by.y;
}

fn column_and_row(place: u32) -> vec2u {
    let row = divided(place, slide_job.by_width);
    return vec2(place - row * slide_job.tile_width, row);
}

fn is_long() -> bool {
    return any(slide_job.long_axis != vec2u());
}

fn short_position(at: vec2u) -> vec2u {
    return own_tile.xy * slide_job.tile_outputs + at;
}

// The position of `at`, with `along` as its part along a long window's axis.
fn position_along(at: vec2u, along: u32) -> vec2u {
    return select(short_position(at), vec2(along), slide_job.long_axis != vec2u());
}

// The period of the tile's first piece, and which cell of each period the tile takes.
fn period_and_cell() -> vec2u {
    let number = dot(own_tile.xy, slide_job.long_axis);
    // Only a total needs no piece after its own.
    let periods = slide_job.tile_pieces - 1u + slide_job.makes_totals;
    return vec2(number / slide_job.period_cells * periods, number % slide_job.period_cells);
}

fn long_position(at: vec2u, first: vec2u) -> vec2u {
    let along = dot(at, slide_job.long_axis);
    let period_length = dot(slide_job.window, slide_job.long_axis);
    let piece = divided(along, slide_job.by_piece);
    let in_cell = along - piece * slide_job.piece_length;
    let in_period = first.y * slide_job.cell_length + in_cell;
    let exists = (in_cell < slide_job.cell_length) & (in_period < period_length);
    return position_along(at, select(NOWHERE, (first.x + piece) * period_length + in_period, exists));
}

// A piece's first and last places, and the position of its cell among all cells.
struct Piece { exists: bool, first: u32, last: u32, cell: vec2u }

// A tile has at most one piece for each thread.
fn own_piece() -> Piece {
    let across = vec2(1u) - slide_job.long_axis;
    let lines = dot(slide_job.tile_outputs, across);
    let piece = thread / lines;
    let at = thread % lines * across + piece * slide_job.piece_length * slide_job.long_axis;
    let steps = vec2(1u, slide_job.tile_width);
    let first = period_and_cell();
    return Piece(
        piece < slide_job.tile_pieces,
        dot(at, steps),
        dot(at + (slide_job.piece_length - 1u) * slide_job.long_axis, steps),
        position_along(at, (first.x + piece) * slide_job.period_cells + first.y),
    );
}

fn slot_of(position: vec2u, steps: vec4u) -> u32 {
    return dot(vec4(position, own_tile.zw), steps);
}
