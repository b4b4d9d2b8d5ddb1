"""Spoils a resource of a plan in every way and at every moment. An abort would end this process."""

import itertools

import numpy as np

import gpureduce as gr
from gpureduce import ops
from tests.plan.support import add, floats, output_of
from tests.support import dispatches_of, new_device, record

READS_UNIFORM = """
@group(0) @binding(0) var<uniform> x: f32;
@compute @workgroup_size(1) fn main() { _ = x; }
"""
READS_TEXTURE = """
@group(0) @binding(0) var x: texture_2d<f32>;
@compute @workgroup_size(1) fn main() { _ = textureDimensions(x); }
"""

device = gr.default_device()
other_device = new_device()


class Clears:
    def __init__(self, buffer):
        self.buffer = buffer

    def commands(self, encoder):
        encoder.clear_buffer(self.buffer)


class Binds:
    """Records with bare wgpu calls, so the plan cannot see what it binds."""

    def __init__(self, buffer):
        self.recorded = dispatches_of(add.bind(buffer, 1))

    def dispatches(self, compute_pass):
        record(compute_pass, self.recorded)


def spare():
    return floats(device, np.zeros(4))


def spare_texture(owner=device):
    usage = "TEXTURE_BINDING|COPY_SRC|COPY_DST"
    return owner.create_texture(size=(1, 1, 1), format="r32float", usage=usage)


# A usage, or None for a texture, and a step that uses the resource.
USES = {
    "copy from": ("COPY_SRC", lambda plan, it: plan.copy(it, spare())),
    "copy to": ("COPY_DST", lambda plan, it: plan.copy(spare(), it)),
    "copy to mappable": ("COPY_DST|MAP_READ", lambda plan, it: plan.copy(spare(), it)),
    "write": ("COPY_DST|MAP_READ", lambda plan, it: plan.write(it, [1])),
    "emit": ("COPY_SRC|MAP_WRITE", lambda plan, it: plan.emit("%g", it)),
    "display": ("COPY_SRC", lambda plan, it: plan.display("it", it)),
    "kernel": ("STORAGE", lambda plan, it: plan.kernel(add, it, 1)),
    "uniform": ("UNIFORM", lambda plan, it: plan.kernel(READS_UNIFORM, it, workgroups=1)),
    "bound kernel": ("STORAGE", lambda plan, it: plan.run(add.bind(it, 1))),
    "reducer": ("STORAGE", lambda plan, it: plan.run(gr.ReduceBuffer(it, ops.sum))),
    "own copy": ("COPY_DST|MAP_READ", lambda plan, it: plan.run(Clears(it))),
    "own dispatch": ("STORAGE", lambda plan, it: plan.run(Binds(it), uses=[it])),
    "texture copy": (None, lambda plan, it: plan.copy(it, spare_texture())),
    "texture": (None, lambda plan, it: plan.kernel(READS_TEXTURE, it, workgroups=1)),
}


def resource(usage, owner=device, **options):
    return owner.create_buffer(size=16, usage=usage, **options) if usage else spare_texture(owner)


def failure(use, it, before_executing=lambda plan: None):
    plan = gr.Plan(device)
    try:
        use(plan, it)
        plan.emit("half way")
        use(plan, it)
    except gr.ReduceError as error:
        return str(error)
    before_executing(plan)
    return str(plan.execute_sync().error)


def destroy(it, usage):
    # Through the class, so that nothing set on the object can notice.
    type(it).destroy(it)


def map_it(it, usage):
    it.map_sync("READ" if "MAP_READ" in usage else "WRITE")


def check(usage, use, spoil, message):
    it = resource(usage)
    spoil(it, usage)
    assert message in failure(use, it), "at the start"

    def between_executions(plan):
        output_of(plan)
        spoil(it, usage)

    it = resource(usage)
    assert message in failure(use, it, between_executions), "between executions"

    def from_on_output(plan):
        plan.on_output = lambda text: text == "half way\n" and spoil(it, usage)

    it = resource(usage)
    assert message in failure(use, it, from_on_output), "from on_output"


def main():
    spoilers = [(destroy, "destroyed"), (map_it, "is mapped")]
    for (name, (usage, use)), (spoil, message) in itertools.product(USES.items(), spoilers):
        if spoil is destroy or "MAP" in (usage or ""):
            print(name, message, flush=True)
            check(usage, use, spoil, message)
    for name, (usage, use) in USES.items():
        print(name, "foreign, or mapped at creation", flush=True)
        assert "another device" in failure(use, resource(usage, other_device))
        assert not usage or "is mapped" in failure(use, resource(usage, mapped_at_creation=True))

    reducer = gr.ReduceBuffer(spare(), ops.sum)
    assert "destroyed" in failure(gr.Plan.run, reducer, lambda plan: reducer.result.destroy())

    plan = gr.Plan(other_device, on_output=lambda text: other_device.destroy())
    plan.write(resource("COPY_DST", other_device), [1])
    plan.emit("half way")
    assert "device was destroyed" in str(plan.execute_sync().error)
    assert "device was destroyed" in str(plan.execute_sync().error)

    plan = gr.Plan(device)
    plan.emit("%g", floats(device, [3]))
    assert output_of(plan) == "3\n"
    print("survived")


if __name__ == "__main__":
    main()
