"""Card fraud scores: PyTorch's sort and top-k around three short kernels."""

import cupy as cp
import numpy as np
import torch

from peers.common import Host, Kernels, Run, below, bits, device, iota, unit

SOURCE = r"""
KERNEL tally(const int* merchant, const u8* disputed, int* counts) {
    if (TID >= N) return;
    atomicAdd(counts + 2 * merchant[TID], 1);
    if (disputed[TID]) atomicAdd(counts + 2 * merchant[TID] + 1, 1);
}
KERNEL gather(const i64* order, const int* card, const int* merchant, const int* second, const int* amount,
              int4* rows) {
    if (TID >= N) return;
    i64 i = order[TID];
    rows[TID] = make_int4(card[TID], merchant[i], second[i], amount[i]);
}
KERNEL score(const i64* order, const int4* __restrict__ rows, const int2* counts, const float2* where, float* scores) {
    int place = TID, seen = 0, burst = 0;
    if (place >= N) return;
    int4 now = rows[place];
    float sum = 0, squares = 0;
    bool known = false;
    for (; seen < 16 && seen < place; seen++) {
        int4 earlier = rows[place - 1 - seen];
        if (earlier.x != now.x) break;
        float amount = __int_as_float(earlier.w);
        sum += amount, squares += amount * amount;
        burst += now.z - earlier.z < 3600;
        known |= earlier.y == now.y;
    }
    int2 shop = counts[now.y];
    float logit = -4 + 0.6f * burst + (known ? 0.0f : 0.5f) + 30 * (shop.y + 1.0f) / (shop.x + 100);
    if (seen > 0) {
        int4 last = rows[place - 1];
        float mean = sum / seen, deviation = sqrtf(squares / seen - mean * mean + 100);
        float2 a = where[last.y], b = where[now.y];
        float dx = a.x - b.x, dy = a.y - b.y;
        logit += 0.3f * fminf(8.0f, (__int_as_float(now.w) - mean) / deviation);
        logit += fminf(2.0f, sqrtf(dx * dx + dy * dy) * 4.5f / (60 + now.z - last.z));
    }
    scores[order[place]] = 1 / (1 + expf(-logit));
}
"""


def below_each(seed: int, index: Host, bounds: Host) -> Host:
    drawn: Host = (bits(seed, index) >> np.uint64(33)).astype(np.int64) % bounds
    return drawn


def peer(large: bool) -> Run:
    n = 3_000_000 if large else 10_000
    shops, i = n // 100, iota(n)
    card = torch.from_dlpack(device(below(1, i, n // 40), np.int32))
    merchant = device(below_each(2, i, 1 + below(3, i, shops)), np.int32)
    second = device(14 * 24 * 3600 * i // n, np.int32)
    amount = device(5 / (np.float32(0.01) + unit(4, i)), np.float32)
    disputed = device(below(5, i, 100) == 0, np.uint8)
    where = device(500 * np.stack([unit(6, iota(shops)), unit(7, iota(shops))], -1), np.float32)
    counts, rows, scores = cp.empty(2 * shops, np.int32), cp.empty(4 * n, np.int32), cp.empty(n, np.float32)
    shared_scores = torch.from_dlpack(scores)
    kernels = Kernels(SOURCE, N=n)

    def run() -> cp.ndarray:
        counts.fill(0)
        kernels("tally", n, merchant, disputed, counts)
        cards, indices = torch.sort(card, stable=True)
        order = np.uint64(indices.data_ptr())
        kernels("gather", n, order, np.uint64(cards.data_ptr()), merchant, second, amount, rows)
        kernels("score", n, order, rows, counts, where, scores)
        torch.topk(shared_scores, 100)
        return scores

    return run
