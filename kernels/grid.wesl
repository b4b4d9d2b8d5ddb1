// Numbers the workgroups of a dispatch that has more of them than one axis of a grid can hold. The grid's
// last row is filled up, so a kernel must check its bounds.

const ROW = 32768u;

fn workgroup_number(id: vec3u) -> u32 {
    return id.y * ROW + id.x;
}
