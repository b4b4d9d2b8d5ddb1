// A privatised histogram counts in a *table*, a buffer with the same number of *cells* for each channel. A
// cell starts with a count. With CELL_SUMS the words of an exact sum follow. With CELL_WITNESS a *witness*
// follows: the bits of any one element that was counted in the cell.
//
// With CELL_MAXIMA a cell has no count, and each of its words keeps the greatest value that it is given.
//
// Only integers are combined, so the order in which threads arrive changes nothing.

const WORDS: u32 = constants::CELL_WORDS;

// Atomics on one address queue up. So with SPREAD, workgroups take turns at this many copies of the table.
@if(SPREAD) const COPIES = 8u;
@else const COPIES = 1u;

struct TableJob {
    // The tile of workgroup (0, 0, 0). It is not zero when the work takes several dispatches.
    first_tile: vec3u,
    iterations: u32,
    planes: u32,
    groups: u32,
    // How many channels the whole table has: for each group, each channel of each plane.
    channels: u32,
    channel_cells: u32,
    // The words from one cell to the next, and from one word of a cell to the next.
    cell_step: u32,
    word_step: u32,
    copy_words: u32,
    // Tiles are numbered through all chunks. These three are what a step along each axis of this chunk adds
    // to that number, the number of this chunk's first tile, and how many tiles all chunks have.
    tile_steps: vec3u,
    first_number: u32,
    tiles: u32,
}

var<uniform> table_job: TableJob;

// A constant step lets a compiler see that a thread's loads and stores do not overlap.
fn start_of(cell: u32) -> u32 {
    return cell * select(table_job.cell_step, 1u, WORDS == 1u);
}

fn tile_number(tile: vec3u) -> u32 {
    return table_job.first_number + dot(tile, table_job.tile_steps);
}

struct Item { channel: u32, nth: u32 }

// For the kernels that have a thread for each of `items` things in each channel.
fn item_of(thread: u32, items: u32) -> Item {
    let number = table_job.first_tile.x * constants::THREADS + thread;
    return Item(number / items, number % items);
}
