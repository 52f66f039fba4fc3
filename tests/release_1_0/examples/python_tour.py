"""Plans, indexed blocks, mapping, the ring and settings. It runs with or without a GPU."""

import cbx
import numpy as np

inputs = [np.zeros(64, np.float32) for _ in range(100)]
batch = cbx.empty((100, 64), "float32")
plan = cbx.Plan(list(batch), inputs)
for step in range(3):
    inputs[7][:] = step
    plan.launch()

spill = cbx.empty((3, 64), "float32", space="pinned")
cbx.copy_indexed(spill, batch, src_indices=[7, 0, 99])  # spill[:] = batch[[7, 0, 99]]
cbx.synchronize()  # a pinned destination is filled in stream order

assert np.asarray(spill)[:, 0].tolist() == [2, 0, 0]

x, y = np.arange(8.0), np.empty(8)
with cbx.Mapping([(x, "to"), (y, "from")]) as mapping:
    device_x, device_y = mapping.arrays
    cbx.copy(device_y, device_x)  # or a kernel, given device_x.address and device_y.address

assert (y == x).all()

with cbx.Ring() as ring:
    ring.fill(batch[0], np.float32(1), result=False)
    ticket = ring.copy(spill[0], batch[0])
    assert ring.wait(timeout=10).ticket == ticket

assert (np.asarray(spill[0]) == 1).all()

cbx.set_setting("CBX_STAGING_LIMIT", "16M")
print(cbx.explain(list(batch), inputs))
