// Numbers the workgroups of `Recording.launch`, which may be more than one axis of a grid can hold.
// The last row is filled up, so a kernel must check its bounds.

const ROW = 32768u;

fn workgroup_number(id: vec3u) -> u32 {
    return id.y * ROW + id.x;
}
