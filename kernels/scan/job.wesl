// The uniform of a scan, and where a tile stands among the tiles of its line.

struct ScanJob {
    // The tile of workgroup (0, 0, 0). It is not zero when the tiles take several dispatches.
    first_tile: vec3u,
    iterations: u32,
    // The number, among all tiles of its line, of this chunk's first tile.
    first_slot: u32,
    // What a tile's z adds to that number, where the rows of several chunks take turns.
    row_slots: u32,
    // How many slots the buffer of tile states has.
    slots: u32,
    // The tiles of all chunks, and the height of the tree over them.
    tiles: u32,
    levels: u32,
    // The level that scan/totals.wesl posts.
    level: u32,
    // How often a thread may look again for totals, in all.
    patience: u32,
    exclusive: u32,
    // Whether the scan starts from nothing, from an accumulator, or from an element.
    initial_kind: u32,
    // With SEGMENTED, the least key that is in no segment.
    groups: u32,
    // The elements of one line in this chunk, and the quads of a tile.
    count: u32,
    tile_quads: u32,
    // How many of the chunk's quads take wide stores, and the quads from one line to the next.
    wide_quads: u32,
    line_quads: u32,
    // Where the chunk's first output would be in `scan_words`. It may be negative, and then wraps.
    origin: u32,
}

var<uniform> scan_job: ScanJob;

fn slot_of_tile(tile: vec3u) -> u32 {
    return scan_job.first_slot + tile.x + tile.z * scan_job.row_slots;
}

// With ENDS_EARLY the source's length is on the GPU. The tiles past it do nothing, except the first.
var<workgroup> is_idle: bool;

// Every thread must call this.
fn may_return(tile: vec3u, thread_index: u32) -> bool {
    if thread_index == 0u {
        is_idle = tile.x > 0u && walk::is_past_end(tile);
    }
    return workgroupUniformLoad(&is_idle);
}

fn is_last_tile(tile: vec3u) -> bool {
    let is_last = slot_of_tile(tile) == scan_job.tiles - 1u;
    @if(ENDS_EARLY) return is_last || walk::is_past_end(tile + vec3(1u, 0u, 0u));
    @else return is_last;
}
