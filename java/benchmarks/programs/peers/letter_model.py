"""LetterModel: PyTorch in single precision, with all the steps replayed as a CUDA graph."""

import cupy as cp
import numpy as np
import torch

from peers.common import Run, below, iota, unit

LETTERS, CONTEXT, WIDTH, HIDDEN, STEPS = 64, 8, 16, 256, 5


def peer(large: bool) -> Run:
    batch = 2048 if large else 32
    i = iota(STEPS * batch + CONTEXT)
    text = below(1, i, LETTERS) * below(5, i // 3, LETTERS) // LETTERS
    contexts = torch.as_tensor(text[iota(STEPS, batch, 1) + iota(CONTEXT)].reshape(STEPS, -1), device="cuda")
    targets = torch.as_tensor(np.eye(LETTERS, dtype=np.float32)[text[CONTEXT + iota(STEPS, batch)]], device="cuda")
    shapes = [(LETTERS, WIDTH), (HIDDEN, CONTEXT * WIDTH), (HIDDEN,), (LETTERS, HIDDEN), (LETTERS,)]
    draws = [(2, 2.0), (3, 0.25), (0, 0.0), (4, 0.25), (0, 0.0)]
    parts = [
        scale * (unit(seed, iota(*shape).ravel()) - 0.5) for shape, (seed, scale) in zip(shapes, draws, strict=True)
    ]
    edges = [0, *(int(end) for end in np.cumsum([part.size for part in parts]))]
    initial = torch.as_tensor(np.concatenate(parts).astype(np.float32), device="cuda")
    value, gradient, velocity = (torch.zeros_like(initial) for _ in range(3))
    table, w1, b1, w2, b2 = (value[edges[k] : edges[k + 1]].reshape(shapes[k]) for k in range(5))
    d_table, d_w1, d_b1, d_w2, d_b2 = (gradient[edges[k] : edges[k + 1]].reshape(shapes[k]) for k in range(5))
    loss = torch.as_tensor(np.zeros(STEPS, np.float32), device="cuda")

    def train() -> None:
        value.copy_(initial)
        velocity.zero_()
        for step in range(STEPS):
            x = table[contexts[step]].reshape(batch, -1)
            hidden = torch.tanh(torch.addmm(b1, x, w1.T))
            logs = torch.log_softmax(torch.addmm(b2, hidden, w2.T), 1)
            loss[step] = torch.dot(logs.reshape(-1), targets[step].reshape(-1)) * (-1 / batch)
            d_out = (torch.exp(logs) - targets[step]) / batch
            torch.mm(d_out.T, hidden, out=d_w2)
            torch.sum(d_out, 0, out=d_b2)
            d_hidden = torch.ops.aten.tanh_backward(d_out @ w2, hidden)
            torch.mm(d_hidden.T, x, out=d_w1)
            torch.sum(d_hidden, 0, out=d_b1)
            d_table.zero_()
            d_table.index_add_(0, contexts[step], (d_hidden @ w1).reshape(-1, WIDTH))
            torch.add(gradient, velocity, alpha=0.9, out=velocity)
            value.add_(velocity, alpha=-0.5)

    train()  # sets up cuBLAS before the capture
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train()
    result = cp.asarray(b2)

    # The default argument keeps alive the tensors that the graph uses.
    def run(_: object = train) -> cp.ndarray:
        graph.replay()
        return result

    return run
