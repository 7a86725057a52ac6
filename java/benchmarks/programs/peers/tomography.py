import cupy as cp
import numpy as np

from peers.common import Host, Kernels, Run, device, iota, unit64


def peer(large: bool) -> Run:
    slices, views, detectors, size = (4, 480, 736, 512) if large else (2, 48, 96, 64)

    def chord(radius: Host | float, offset: Host) -> Host:
        length: Host = 2 * np.sqrt(np.maximum(0, radius * radius - offset * offset))
        return length

    angle = np.pi * iota(views, 1) / views
    t = iota(detectors) - (detectors - 1) / 2
    path = chord(0.4 * size, t) + chord(0.03 * size * (iota(slices, 1, 1) + 1), t - 0.2 * size * np.cos(angle))
    noise = 0.99 + 0.02 * unit64(1, iota(slices, views, detectors))
    counts = device((10_000 * np.exp(-4 / size * path) * noise).reshape(-1, detectors), np.float32)
    ramp = device(2 / (np.pi**2 * (1 - 4.0 * (iota(detectors, 1) - iota(detectors)) ** 2)), np.float32)
    directions = device(np.hstack([np.cos(angle), np.sin(angle)]), np.float32)
    volume = cp.empty((slices, size, size), np.float32)
    kernels = Kernels(
        r"""
        KERNEL back_project(const float* __restrict__ filtered, const float2* __restrict__ directions, float* volume) {
            float x = TID % N - (N - 1) * 0.5f, y = TID / N - (N - 1) * 0.5f, sum[S] = {};
            for (int v = 0; v < V; v++) {
                float2 d = directions[v];
                float position = x * d.x + y * d.y + (D - 1) * 0.5f;
                int left = __float2int_rd(position);
                if (left < 0 || left + 1 >= D) continue;
                UNROLL for (int s = 0; s < S; s++) {
                    const float* at = filtered + (s * V + v) * D + left;
                    sum[s] += at[0] + (position - left) * (at[1] - at[0]);
                }
            }
            const float water = 4.0f / N, step = 3.14159265f / V;
            UNROLL for (int s = 0; s < S; s++) volume[s * N * N + TID] = 1000 * (sum[s] * step - water) / water;
        }
        """,
        S=slices,
        V=views,
        D=detectors,
        N=size,
    )

    def run() -> cp.ndarray:
        kernels("back_project", size * size, -cp.log(counts / np.float32(10_000)) @ ramp, directions, volume)
        return volume

    return run
