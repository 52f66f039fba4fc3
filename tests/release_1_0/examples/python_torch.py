import cbx
import torch

srcs = [torch.rand(256) for _ in range(1024)]
dsts = [torch.empty(256, device="cuda") for _ in srcs]
cbx.copy(dsts, srcs)  # in torch's current stream

assert torch.equal(torch.stack(dsts).cpu(), torch.stack(srcs))
