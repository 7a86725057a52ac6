// The Java group `subgroups`: cuBLAS for its products, and twins of its hand-written kernels.
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <climits>

#include "harness.cuh"

namespace {

// ---- halfgemm and bytegemm

// With `byColumns` the right factor is stored transposed, which cuBLAS needs to be at its best on bytes.
template <class In, class Out>
void product(const char* name, double limit, double error, cudaDataType in, cudaDataType out, cublasComputeType_t sums, bool byColumns) {
    const int n = 4096;
    Buffer<In> a(n * n, -limit, limit), b(n * n, -limit, limit);
    Buffer<Out> c(n * n);
    Bench<Out> bench(name, c, {error, 0}, [&](size_t index) {
        double sum = 0;
        for (int k = 0; k < n; k++) sum += double(float(a[index / n * n + k])) * float(b[byColumns ? index % n * n + k : k * n + index % n]);
        return sum;
    });
    cublasHandle_t handle;
    TRY(cublasCreate(&handle));
    const Out one = 1, zero = 0;
    bench.run(byColumns ? "cublas-transposed" : "cublas", [&] {
        TRY(cublasGemmEx(handle, byColumns ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b.device, in, n, a.device, in, n,
                         &zero, c.device, out, n, sums, CUBLAS_GEMM_DEFAULT));
    });
    cublasDestroy(handle);
}

Register halves(110, "halfgemm", [] { product<__half, float>("halfgemm", 1, 0.01, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, false); });
Register bytes(111, "bytegemm", [] {
    for (bool byColumns : {true, false}) product<int8_t, int>("bytegemm", 127, 0, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, byColumns);
});

// ---- halfmatvec

__global__ void halfMatvec(const uint4* __restrict__ weights, const float4* __restrict__ x, float* y, int runs) {
    int row = globalX() / 32;
    float sum = 0;
#pragma unroll 4
    for (int run = threadIdx.x % 32; run < runs; run += 32) {
        uint4 packed = weights[row * runs + run];
        float4 values[2] = {x[2 * run], x[2 * run + 1]};
        for (int i = 0; i < 8; i++) sum += __half2float(reinterpret_cast<__half*>(&packed)[i]) * reinterpret_cast<float*>(values)[i];
    }
    sum = warpReduce(sum);
    if (threadIdx.x % 32 == 0) y[row] = sum;
}

Register rows(112, "halfmatvec", [] {
    const int height = 32768, width = 8192;
    Buffer<__half> weights(size_t(height) * width, -1, 1);
    Buffer<float> x(width, -1, 1), y(height);
    Bench<float> bench("halfmatvec", y, {1e-3, 0}, [&](size_t row) {
        double sum = 0;
        for (int i = 0; i < width; i++) sum += double(float(weights[row * width + i])) * x[i];
        return sum;
    });
    bench.run("twin", [&] { halfMatvec<<<height / 4, 128>>>(reinterpret_cast<uint4*>(weights.device), x.quads(), y.device, width / 8); });
});

// ---- compact

constexpr int GROUP = 256, ROUNDS = 8;

__global__ void compact(const int* __restrict__ in, int n, int* kept, int limit, int* count) {
    __shared__ int totals[GROUP / 32], start;
    int values[ROUNDS], places[ROUNDS], total = 0, first = 0, lane = threadIdx.x % 32;
    for (int round = 0; round < ROUNDS; round++) {
        int i = (blockIdx.x * ROUNDS + round) * GROUP + threadIdx.x;
        values[round] = i < n ? in[i] : INT_MAX;
    }
    for (int round = 0; round < ROUNDS; round++) {
        unsigned votes = __ballot_sync(~0u, values[round] < limit);
        places[round] = total + __popc(votes & ((1u << lane) - 1));
        total += __popc(votes);
    }
    if (lane == 0) totals[threadIdx.x / 32] = total;
    __syncthreads();
    for (int warp = 0; warp < threadIdx.x / 32; warp++) first += totals[warp];
    if (threadIdx.x == GROUP - 1) start = atomicAdd(count, first + total);
    __syncthreads();
    for (int round = 0; round < ROUNDS; round++)
        if (values[round] < limit) kept[start + first + places[round]] = values[round];
}

// The order of what is kept varies, so only its count is checked.
Register compacted(113, "compact", [] {
    const int n = 1 << 27;
    Buffer<int> in(n), kept(n / 2), count(1);
    for (int i = 0; i < n; i++) in.host[i] = int(i * 2654435761LL % n);
    in.upload();
    Bench<int> bench("compact", count, {0, 0}, [&](size_t) { return n / 2; });
    bench.run("twin", [&] {
        TRY(cudaMemsetAsync(count.device, 0, sizeof(int)));
        compact<<<n / (GROUP * ROUNDS), GROUP>>>(in.device, n, kept.device, n / 2, count.device);
    });
});

}  // namespace
