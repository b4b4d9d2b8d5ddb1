// A length: `most`, or with ON_GPU, min(ceil((count * scale - skipped) / step) * factor, most), where the
// count is in a buffer.
// It is also an input, each of whose elements is that length.

import gpureduce::inputs::coordinates::Coordinates;

struct Job { most: u32, scale: u32, skipped: u32, step: u32, factor: u32, byte: u32 }

var<uniform> job: Job;

fn value() -> u32 {
    @if(ON_GPU) {
        let filled = max(min(count::at(job.byte), 0xffffffffu / job.scale) * job.scale, job.skipped) - job.skipped;
        let steps = filled / job.step + u32(filled % job.step != 0u);
        return min(steps, job.most / max(job.factor, 1u)) * job.factor;
    }
    @else return job.most;
}

alias Element = u32;
const CHANNELS = 1u;

fn enter(line: u32) {}

fn fetch(coordinates: Coordinates, together: bool) -> array<array<u32, 4>, 1> {
    let length = value();
    return array(array(length, length, length, length));
}
