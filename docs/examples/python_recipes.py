"""Recipes for cbx.to. They need a GPU, torch and safetensors, and write to the current folder."""

import cbx
import safetensors.torch
import torch

model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(4)))
batch = {"inputs": torch.rand(5, 8), "boxes": [torch.rand(n, 4) for n in range(9)], "name": "first"}
expected = model(batch["inputs"]).detach()
safetensors.torch.save_file(model.state_dict(), "model.safetensors")

batch = cbx.to(batch, "cuda")  # nested dicts, lists, tuples
cbx.to(model, "cuda", dtype=torch.bfloat16)  # in place, as Module.to is
state = cbx.to(model.state_dict(), "cpu")

assert all(each.is_cpu and each.dtype == torch.bfloat16 for each in state.values())

weights = safetensors.torch.load_file("model.safetensors")
model.load_state_dict(cbx.to(weights, "cuda"), assign=True)

assert torch.allclose(model(batch["inputs"]).cpu(), expected, atol=1e-4)

optimizer = torch.optim.AdamW(model.parameters(), lr=0)
loader = [{"inputs": torch.rand(5, 8), "targets": torch.rand(5, 8)} for _ in range(3)]

for samples in loader:
    samples = cbx.to(samples, "cuda", packed=True)
    loss = torch.nn.functional.mse_loss(model(samples["inputs"]), samples["targets"])
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()

checkpoint = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
torch.save(cbx.to(checkpoint, "cpu"), "checkpoint.pt")

saved = torch.load("checkpoint.pt")
assert torch.equal(saved["model"]["0.weight"], model[0].weight.cpu())
assert saved["optimizer"]["state"][0]["step"] == len(loader)

x = batch["inputs"]

cbx.to(model, "cpu", pinned=True)
for layer in model:
    x = torch.func.functional_call(layer, cbx.to(layer.state_dict(), "cuda"), x)

assert torch.allclose(x.cpu(), expected, atol=1e-4)
