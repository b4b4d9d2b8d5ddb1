// What a dispatch of a scan knows beyond `fold_job`, whose `first_slot` is the number of this
// window's first tile.

struct ScanJob {
    // The tiles of all windows, and the height of the tree over them.
    tiles: u32,
    levels: u32,
    // The level that scan_totals.wesl posts.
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

@group(0) @binding(4) var<uniform> scan_job: ScanJob;
