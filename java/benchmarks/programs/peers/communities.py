import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    vertices, rounds = (1 << 19, 10) if large else (1 << 10, 4)
    edge = iota(vertices * 8)
    source = edge // 8
    target = np.where(below(1, edge, 100) < 85, source - source % 64 + below(2, edge, 64), below(3, edge, vertices))
    owner = np.concatenate([source, target])
    degree = np.bincount(owner, minlength=vertices)
    offsets = device(np.concatenate([[0], np.cumsum(degree)]), np.int32)
    neighbours = device(np.concatenate([target, source])[np.argsort(owner, kind="stable")], np.int32)
    volume, inside = cp.empty(vertices, np.int32), cp.empty(vertices, np.int32)
    kernels = Kernels(
        r"""
        KERNEL vote(const int* offsets, const int* neighbours, const int* labels, int* next) {
            int v = TID, from = offsets[v], degree = offsets[v + 1] - from, seen[WIDEST];
            UNROLL for (int i = 0; i < WIDEST; i++) seen[i] = i < degree ? labels[neighbours[from + i]] : -1;
            int best = labels[v], most = 0;
            UNROLL for (int i = 0; i < WIDEST; i++) {
                if (i < degree) {
                    int votes = 1;
                    UNROLL for (int j = 0; j < i; j++) votes += seen[j] == seen[i];
                    if (votes > most || (votes == most && seen[i] < best)) { most = votes; best = seen[i]; }
                }
            }
            next[v] = best;
        }
        KERNEL tally(const int* offsets, const int* neighbours, const int* labels, int* volume, int* inside) {
            int v = TID, from = offsets[v], to = offsets[v + 1], label = labels[v], same = 0;
            for (int e = from; e < to; e++) same += labels[neighbours[e]] == label;
            inside[v] = same;
            atomicAdd(volume + label, to - from);
        }
        """,
        WIDEST=int(degree.max()),
    )

    def run() -> cp.ndarray:
        labels, spare = cp.arange(vertices, dtype=np.int32), cp.empty(vertices, np.int32)
        for _ in range(rounds):
            kernels("vote", vertices, offsets, neighbours, labels, spare)
            labels, spare = spare, labels
        volume.fill(0)
        kernels("tally", vertices, offsets, neighbours, labels, volume, inside)
        cp.subtract(inside.sum() / neighbours.size, cp.square(volume / neighbours.size).sum())
        return labels

    return run
