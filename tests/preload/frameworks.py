"""frameworks.py <name>: ordinary work in one framework, which prints digests of its results."""

import os
import sys
import zlib

import numpy as np

rng = np.random.default_rng(1)


def show(name, array):
    print(name, zlib.crc32(np.ascontiguousarray(array)))


def with_torch():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch
    from torch import nn

    torch.manual_seed(1)
    torch.use_deterministic_algorithms(True)
    layers = [nn.Conv2d(3, 16, 5, 4), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(16 * 31 * 31, 256), nn.Linear(256, 10)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    data = torch.utils.data.TensorDataset(torch.rand(256, 3, 128, 128), torch.rand(256, 10))
    # Its workers are forked.
    for step, (images, wanted) in enumerate(torch.utils.data.DataLoader(data, 64, num_workers=2)):
        loss = (
            (model(images.to("cuda", non_blocking=step % 2 == 0)) - wanted.cuda()).square().mean()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(loss.item())
    for name, tensor in model.state_dict().items():
        show(name, tensor.cpu().numpy())

    values = torch.zeros(1 << 22, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        values *= 3
    values.copy_(torch.rand(1 << 22))
    graph.replay()
    show("graph", values.cpu().numpy())
    print([values[i].item() for i in range(20)])


def with_cupy():
    import cupy

    host = rng.random((2048, 2048), np.float32)
    device = cupy.empty_like(host)
    device.set(host)
    with cupy.cuda.Stream():
        show("set", (device * 2 + cupy.asarray(host)).get())
    show("get", device.T.get(order="F"))


def with_numba():
    np.row_stack = np.vstack  # numba-cuda needs this name, which NumPy 2.5 has dropped
    from numba import cuda

    @cuda.jit
    def double(values):
        values[cuda.grid(1)] *= 2

    device = cuda.to_device(rng.random(1 << 22))
    double[1 << 14, 256](device)
    show("doubled", device.copy_to_host())


def with_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    device = jax.device_put(rng.random(1 << 23, np.float32), jax.devices("gpu")[0])
    show("jit", jax.jit(lambda values: values * 2 + 1)(device))


globals()["with_" + sys.argv[1]]()
