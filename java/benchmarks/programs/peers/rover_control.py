"""Model-predictive path integral control, in three kernels for each tick."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit

HORIZON, TICKS, MAP, ROCKS = 40, 20, 256, 60

SOURCE = r"""
constexpr float DT = 0.1f;

__device__ float clip(float v, float low, float high) { return fminf(fmaxf(v, low), high); }
__device__ float mix(float a, float b, float share) { return a + share * (b - a); }
__device__ float toGoal(float4 s) { return sqrtf((s.x - 24) * (s.x - 24) + (s.y - 20) * (s.y - 20)); }

// A state is x, y, heading and speed.
__device__ float4 stateAt(const float4* path, int tick) {
    return tick ? path[tick - 1] : make_float4(8.f, 8.f, 0.3f, 1.f);
}

__device__ float4 after(float4 s, float throttle, float steering) {
    float sine, cosine;
    sincosf(s.z, &sine, &cosine);
    return make_float4(s.x + DT * s.w * cosine, s.y + DT * s.w * sine, s.z + DT * s.w * clip(steering, -0.8f, 0.8f),
                       s.w + DT * (clip(throttle, -2.f, 2.f) - 0.3f * s.w));
}

KERNEL draw(const float* rocks, float* danger) {
    int i = TID;
    float x = (i % MAP) / 8.f, y = (i / MAP) / 8.f, sum = 0;
    for (int r = 0; r < ROCKS; r++) {
        float dx = x - rocks[3 * r], dy = y - rocks[3 * r + 1], radius = rocks[3 * r + 2];
        float ratio = (dx * dx + dy * dy) / (radius * radius);
        sum += 1 / (1 + ratio * ratio);
    }
    danger[i] = sum;
}

// Costs are positive, so their bits have the same order.
KERNEL roll(const float* __restrict__ noise, const float* __restrict__ danger, const float* __restrict__ plan,
            const float4* path, float* costs, int* lowest, int tick) {
    int sample = TID;
    float4 s = stateAt(path, tick);
    float cost = 0;
    #pragma unroll 8
    for (int step = 0; step < HORIZON; step++) {
        float throttle = plan[2 * step] + noise[2 * step * SAMPLES + sample];
        float steering = plan[2 * step + 1] + noise[(2 * step + 1) * SAMPLES + sample];
        s = after(s, throttle, steering);
        float u = clip(s.x * 8, 0.f, MAP - 2.f), v = clip(s.y * 8, 0.f, MAP - 2.f);
        int column = (int) u, row = (int) v;
        const float* d = danger + row * MAP + column;
        float risk = mix(mix(d[0], d[1], u - column), mix(d[MAP], d[MAP + 1], u - column), v - row);
        cost += DT * (toGoal(s) + 20 * risk + 0.1f * throttle * throttle + steering * steering);
    }
    cost += 2 * toGoal(s);
    costs[sample] = cost;
    for (int d = 16; d; d /= 2) cost = fminf(cost, __shfl_xor_sync(ALL, cost, d));
    if (LANE == 0) atomicMin(lowest + tick, __float_as_int(cost));
}

// A block of 1,024 threads for each control.
KERNEL weigh(const float* noise, const float* costs, const int* lowest, float* nudge, int tick) {
    __shared__ float sums[32], totals[32];
    float low = __int_as_float(lowest[tick]), sum = 0, total = 0;
    #pragma unroll 8
    for (int sample = threadIdx.x; sample < SAMPLES; sample += 1024) {
        float weight = expf((low - costs[sample]) / 4);
        total += weight;
        sum += weight * noise[blockIdx.x * SAMPLES + sample];
    }
    for (int d = 16; d; d /= 2) {
        sum += __shfl_xor_sync(ALL, sum, d);
        total += __shfl_xor_sync(ALL, total, d);
    }
    if (LANE == 0) { sums[threadIdx.x / 32] = sum; totals[threadIdx.x / 32] = total; }
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int w = 1; w < 32; w++) { sum += sums[w]; total += totals[w]; }
    nudge[blockIdx.x] = sum / total;
}

KERNEL advance(const float* nudge, float* plan, float4* path, int tick) {
    __shared__ float better[2 * HORIZON];
    int j = threadIdx.x;
    better[j] = plan[j] + nudge[j];
    __syncthreads();
    plan[j] = better[j < 2 * HORIZON - 2 ? j + 2 : j];
    if (j == 0) path[tick] = after(stateAt(path, tick), better[0], better[1]);
}
"""


def peer(large: bool) -> Run:
    samples = 32768 if large else 256
    controls = 2 * HORIZON
    rock = iota(ROCKS)
    rocks = device(np.stack([32 * unit(1, rock), 32 * unit(2, rock), 0.5 + 0.5 * unit(3, rock)], axis=1), np.float32)
    index = iota(samples, controls)
    noise = device(((unit(4, index) - unit(5, index)) * np.tile([2, 0.5], HORIZON)).T, np.float32)
    danger = cp.empty(MAP * MAP, cp.float32)
    costs = cp.empty(samples, cp.float32)
    plan, nudge = cp.empty(controls, cp.float32), cp.empty(controls, cp.float32)
    lowest = cp.empty(TICKS, cp.int32)
    path = cp.empty(4 * TICKS, cp.float32)
    kernels = Kernels(SOURCE, SAMPLES=samples, HORIZON=HORIZON, MAP=MAP, ROCKS=ROCKS)

    def run() -> cp.ndarray:
        kernels("draw", MAP * MAP, rocks, danger)
        plan.fill(0)
        lowest.fill(0x7F800000)
        for tick in map(np.int32, range(TICKS)):
            kernels("roll", samples, noise, danger, plan, path, costs, lowest, tick, block=128)
            kernels("weigh", 1024 * controls, noise, costs, lowest, nudge, tick, block=1024)
            kernels("advance", controls, nudge, plan, path, tick, block=controls)
        return path

    return run
