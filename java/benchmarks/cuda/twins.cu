// The same algorithms as the Java group `twins`, statement for statement.
#include "harness.cuh"

namespace {

// ---- tiledmatmul

constexpr int TILE = 16;

__global__ void tiledMatmul(const float* a, const float* b, float* c, int n) {
    __shared__ float tileA[TILE * TILE], tileB[TILE * TILE];
    int x = threadIdx.x, y = threadIdx.y, col = globalX(), row = globalY();
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        tileA[y * TILE + x] = a[row * n + start + x];
        tileB[y * TILE + x] = b[(start + y) * n + col];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += tileA[y * TILE + k] * tileB[k * TILE + x];
        __syncthreads();
    }
    c[row * n + col] = sum;
}

Register tiled(100, "tiledmatmul", [] {
    const int n = 2048;
    Buffer<float> a(n * n, -1, 1), b(n * n, -1, 1), c(n * n);
    Bench<float> bench("tiledmatmul", c, {1e-3, 0}, [&](size_t index) {
        double sum = 0;
        for (int k = 0; k < n; k++) sum += double(a[index / n * n + k]) * b[k * n + index % n];
        return sum;
    });
    bench.run("twin", [&] { tiledMatmul<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(a.device, b.device, c.device, n); });
});

// ---- groupsums

constexpr int GROUP = 256;

__global__ void groupSums(const float* x, float* sums) {
    __shared__ float partial[GROUP];
    int own = threadIdx.x;
    partial[own] = x[globalX()];
    for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (own < stride) partial[own] += partial[own + stride];
    }
    if (own == 0) sums[blockIdx.x] = partial[0];
}

Register grouped(101, "groupsums", [] {
    const int groups = 1 << 18;
    Buffer<float> x(groups * GROUP, -8, 8), sums(groups);
    Bench<float> bench("groupsums", sums, {1e-3, 0}, [&](size_t group) {
        double sum = 0;
        for (int i = 0; i < GROUP; i++) sum += x[group * GROUP + i];
        return sum;
    });
    bench.run("twin", [&] { groupSums<<<groups, GROUP>>>(x.device, sums.device); });
});

// ---- fmod and remquo

template <bool WITH_QUOTIENT>
__host__ __device__ float remainderSum(float x, float divisor) {
    float sum = 0;
    int quotients = 0;
    for (int term = 0; term < 32; term++) {
        int quotient = 0;
        sum += WITH_QUOTIENT ? remquof(x, divisor, &quotient) : fmodf(x, divisor);
        quotients += quotient & 7;
        divisor *= 1.03125f;
    }
    return sum + quotients;
}

template <bool WITH_QUOTIENT>
__global__ void remainderSums(const float* x, const float* y, float* sums) {
    int i = globalX();
    sums[i] = remainderSum<WITH_QUOTIENT>(x[i], y[i]);
}

template <bool WITH_QUOTIENT>
void remainders(const char* name, double magnitude) {
    const int n = 1 << 22;
    Buffer<float> x(n, magnitude / 1000, magnitude), y(n, 1, 2), sums(n);
    Bench<float> bench(name, sums, {0, 0}, [&](size_t i) { return remainderSum<WITH_QUOTIENT>(x[i], y[i]); });
    bench.run("twin", [&] { remainderSums<WITH_QUOTIENT><<<n / 256, 256>>>(x.device, y.device, sums.device); });
}

Register fmodNear(102, "fmod-near", [] { remainders<false>("fmod-near", 1e4); });
Register fmodFar(103, "fmod-far", [] { remainders<false>("fmod-far", 1e37); });
Register remquoNear(104, "remquo-near", [] { remainders<true>("remquo-near", 1e4); });
Register remquoFar(105, "remquo-far", [] { remainders<true>("remquo-far", 1e37); });

}  // namespace
