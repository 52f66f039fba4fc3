"""Offloads a request's pages from a KV cache and reloads them, layer by layer, beside compute.

It needs a GPU and torch.
"""

import cbx
import torch

LAYERS, BLOCKS, TOKENS, HEADS, DIM = 8, 256, 16, 8, 128
SLOTS, PAGES = 64, 24

# The GPU keeps keys and values apart, and tokens outside heads. The host keeps a page together,
# with heads outside tokens.
cache = [torch.randn(2, BLOCKS, TOKENS, HEADS, DIM, device="cuda").half() for _ in range(LAYERS)]
store = torch.zeros(LAYERS, SLOTS, 2, HEADS, TOKENS, DIM, dtype=torch.half, pin_memory=True)
spill = [layer.transpose(2, 3) for layer in store]
reload = cbx.IndexedPlan(cache, spill, axis=(1, 0))
offload = cbx.IndexedPlan(spill, cache, axis=(0, 1))

# A row for each page of the request: where it is, its slot on the host, and where it returns to.
blocks = torch.randperm(BLOCKS)
mapping = torch.stack([blocks[:PAGES], torch.randperm(SLOTS)[:PAGES], blocks[-PAGES:]], dim=1)
old_pages, new_pages = mapping[:, 0].cuda(), mapping[:, 2].cuda()
expected = [layer[:, old_pages] for layer in cache]

weights = torch.randn(4096, 4096, device="cuda", dtype=torch.half) / 64
activations = torch.randn(64, 4096, device="cuda", dtype=torch.half)


def compute_layer():
    for _ in range(8):
        torch.matmul(activations, weights)


compute, copies = torch.cuda.current_stream(), torch.cuda.Stream()
events = [torch.cuda.Event() for _ in range(LAYERS)]

# Another request may have a layer's pages as soon as that layer has left.
copies.wait_stream(compute)
offload.launch(mapping[:, 1], mapping[:, 0], events=events, stream=copies)
for layer, left in zip(cache, events, strict=True):
    compute.wait_event(left)
    layer.zero_()
    compute_layer()

# Layer 0 computes while the later ones travel.
found = []
copies.wait_stream(compute)
reload.launch(mapping[:, 2], mapping[:, 1], events=events, stream=copies)
for layer, arrived in zip(cache, events, strict=True):
    compute.wait_event(arrived)
    found.append(layer[:, new_pages])
    compute_layer()

torch.cuda.synchronize()
for number, (layer, pages) in enumerate(zip(cache, expected, strict=True)):
    assert torch.equal(found[number], pages)
    assert torch.equal(store[number, mapping[:, 1]], pages.permute(1, 0, 3, 2, 4).cpu())
    assert layer.count_nonzero() == pages.count_nonzero()
