// The flat number of a place in a grid of groups, or all ones if the place is outside the grid.
fn flat(place: vec3u, shape: vec3u) -> u32 {
    return select(~0u, (place.x * shape.y + place.y) * shape.z + place.z, all(place < shape));
}

// The label for an integer of 64 bits. An integer that does not fit in 32 is in no group.
fn label_of(words: vec2u) -> u32 {
    return select(~0u, words.x, words.y == 0u);
}
