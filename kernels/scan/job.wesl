// What a dispatch of a scan knows.

struct ScanJob {
    // The tile of workgroup (0, 0, 0). It is not zero when the tiles take several dispatches.
    first_tile: vec3u,
    trips: u32,
    // The number, among all tiles of its line, of this window's first tile.
    first_slot: u32,
    // What a tile's z adds to that number, where the rows of several windows take turns.
    row_slots: u32,
    // How many slots the mailbox has.
    slots: u32,
    // The tiles of all windows, and the height of the tree over them.
    tiles: u32,
    levels: u32,
    // The level that scan/totals.wesl posts.
    level: u32,
    // How often a thread may look again for totals, in all.
    patience: u32,
    exclusive: u32,
    // See scan/initial.wesl.
    initial_kind: u32,
    // See scan/output.wesl.
    count: u32,
    tile_quads: u32,
    wide_quads: u32,
    origin: u32,
}

var<uniform> scan_job: ScanJob;

fn slot_of_tile(tile: vec3u) -> u32 {
    return scan_job.first_slot + tile.x + tile.z * scan_job.row_slots;
}
