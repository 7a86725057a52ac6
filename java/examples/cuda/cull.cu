// The tuned twin of the `cull` example. It reads the file that `cull --scene FILE` writes, and checks its counts.
//
//     nvcc -O2 -arch=sm_90 -fmad=false cull.cu -o cull && ./cull FILE
#include <fstream>

#include "../../benchmarks/cuda/harness.cuh"

namespace {

constexpr int HEADER = 5, BLOCK = 256, PER_THREAD = 4, TILE = 32, LEVELS_PER_PASS = 5;
enum Outcome { VISIBLE, OCCLUDED, OUTSIDE };

struct Scene {
    int width, height, count, occlusion, expected[2];
    float4 columns[4];
};

struct Pyramid {
    float* texels;
    int starts[16], width, height, levels;

    __host__ __device__ int widthOf(int level) const { return ((width - 1) >> level) + 1; }
    __host__ __device__ int heightOf(int level) const { return ((height - 1) >> level) + 1; }
    __device__ float& at(int level, int x, int y) const { return texels[starts[level] + y * widthOf(level) + x]; }

    __device__ float farthest(int level, int left, int bottom, int right, int top) const {
        return fminf(fminf(at(level, left, bottom), at(level, right, bottom)), fminf(at(level, left, top), at(level, right, top)));
    }
};

// A block takes a 32x32 tile of level `from` down five levels through shared memory.
__global__ void halve(const __grid_constant__ Pyramid pyramid, int from) {
    __shared__ float tile[TILE / 2][TILE / 2];
    int x = threadIdx.x, y = threadIdx.y, lastX = pyramid.widthOf(from) - 1, lastY = pyramid.heightOf(from) - 1;
    int left = 2 * globalX(), bottom = 2 * globalY();
    float depth = pyramid.farthest(from, min(left, lastX), min(bottom, lastY), min(left + 1, lastX), min(bottom + 1, lastY));
    for (int level = from + 1, side = TILE / 2; side > 0 && level < pyramid.levels; level++, side /= 2) {
        int texelX = blockIdx.x * side + x, texelY = blockIdx.y * side + y;
        if (x < side && y < side) {
            tile[y][x] = depth;
            if (texelX < pyramid.widthOf(level) && texelY < pyramid.heightOf(level)) pyramid.at(level, texelX, texelY) = depth;
        }
        __syncthreads();
        if (2 * x < side - 1 && 2 * y < side - 1)
            depth = fminf(fminf(tile[2 * y][2 * x], tile[2 * y][2 * x + 1]), fminf(tile[2 * y + 1][2 * x], tile[2 * y + 1][2 * x + 1]));
        __syncthreads();
    }
}

__device__ float4 along(float4 sum, float4 column, float by) {
    return {sum.x + column.x * by, sum.y + column.y * by, sum.z + column.z * by, sum.w + column.w * by};
}

__device__ int pixel(float coordinate, int pixels) { return min(max(int((coordinate + 1) * (0.5f * pixels)), 0), pixels - 1); }

__device__ Outcome classify(const Scene& scene, const Pyramid& pyramid, const float2* __restrict__ box) {
    float2 a = box[0], b = box[1], c = box[2];
    float left = INFINITY, bottom = INFINITY, right = -INFINITY, top = -INFINITY, nearest = -INFINITY;
    int behind = 0;
#pragma unroll
    for (int corner = 0; corner < 8; corner++) {
        float4 clip = along(scene.columns[3], scene.columns[0], corner & 1 ? b.y : a.x);
        clip = along(along(clip, scene.columns[1], corner & 2 ? c.x : a.y), scene.columns[2], corner & 4 ? c.y : b.x);
        float inverse = 1 / clip.w, x = clip.x * inverse, y = clip.y * inverse;
        left = fminf(left, x), right = fmaxf(right, x), bottom = fminf(bottom, y), top = fmaxf(top, y);
        nearest = fmaxf(nearest, clip.z * inverse);
        behind += clip.z > clip.w;
    }
    if (behind > 0) return behind == 8 ? OUTSIDE : VISIBLE;
    if (right < -1 || left > 1 || top < -1 || bottom > 1) return OUTSIDE;
    if (!scene.occlusion) return VISIBLE;
    int x0 = pixel(left, scene.width), x1 = pixel(right, scene.width), y0 = pixel(bottom, scene.height), y1 = pixel(top, scene.height);
    int level = 32 - __clz(max(x1 - x0, y1 - y0) >> 1);
    level += max((x1 >> level) - (x0 >> level), (y1 >> level) - (y0 >> level)) > 1;
    return nearest >= pyramid.farthest(level, x0 >> level, y0 >> level, x1 >> level, y1 >> level) ? VISIBLE : OCCLUDED;
}

__global__ void clear(int* visible, int* occluded) { visible[threadIdx.x] = occluded[threadIdx.x] = threadIdx.x == 0 ? 36 : 0; }

// A block counts in shared memory, then reserves its slots with one atomic for each list.
__global__ void cull(const __grid_constant__ Scene scene, const __grid_constant__ Pyramid pyramid,
                     const float2* __restrict__ boxes, int* visible, int* occluded) {
    __shared__ int counts[2];
    if (threadIdx.x < 2) counts[threadIdx.x] = 0;
    __syncthreads();
    int first = blockIdx.x * BLOCK * PER_THREAD + threadIdx.x, slots[PER_THREAD] = {};
    Outcome outcomes[PER_THREAD];
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
        int i = first + k * BLOCK;
        outcomes[k] = i < scene.count ? classify(scene, pyramid, boxes + 3 * i) : OUTSIDE;
        if (outcomes[k] == VISIBLE) slots[k] = atomicAdd(&counts[VISIBLE], 1);
        if (outcomes[k] == OCCLUDED) slots[k] = atomicAdd(&counts[OCCLUDED], 1);
    }
    __syncthreads();
    if (threadIdx.x < 2 && counts[threadIdx.x] > 0)
        counts[threadIdx.x] = atomicAdd((threadIdx.x == VISIBLE ? visible : occluded) + 1, counts[threadIdx.x]);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++)
        if (outcomes[k] != OUTSIDE) (outcomes[k] == VISIBLE ? visible : occluded)[HEADER + counts[outcomes[k]] + slots[k]] = first + k * BLOCK;
}

int blocks(int items, int perBlock) { return (items + perBlock - 1) / perBlock; }

bool run(const char* path) {
    std::ifstream file;
    file.exceptions(std::ios::failbit);
    file.open(path, std::ios::binary);
    auto read = [&](void* to, size_t bytes) { file.read(static_cast<char*>(to), bytes); };
    Scene scene;
    read(&scene, 6 * sizeof(int));
    read(scene.columns, sizeof scene.columns);

    Pyramid pyramid = {nullptr, {}, scene.width, scene.height, 0};
    int total = 0;
    for (int size = 0; size != 1; pyramid.levels++) {
        pyramid.starts[pyramid.levels] = total;
        total += size = pyramid.widthOf(pyramid.levels) * pyramid.heightOf(pyramid.levels);
    }
    Buffer<float> texels(total), boxes(6 * size_t(scene.count));
    Buffer<int> visible(HEADER + scene.count), occluded(HEADER + scene.count);
    read(texels.host.data(), sizeof(float) * scene.width * scene.height);
    read(boxes.host.data(), boxes.bytes());
    texels.upload();
    boxes.upload();
    pyramid.texels = texels.device;

    Timing timing = measure([&] {
        for (int from = 0; from + 1 < pyramid.levels; from += LEVELS_PER_PASS)
            halve<<<dim3(blocks(pyramid.widthOf(from), TILE), blocks(pyramid.heightOf(from), TILE)), dim3(TILE / 2, TILE / 2)>>>(pyramid, from);
        clear<<<1, HEADER>>>(visible.device, occluded.device);
        cull<<<blocks(scene.count, BLOCK * PER_THREAD), BLOCK>>>(scene, pyramid, reinterpret_cast<float2*>(boxes.device), visible.device, occluded.device);
        TRY(cudaGetLastError());
        TRY(cudaStreamSynchronize(0));
    });
    visible.download();
    occluded.download();
    bool ok = visible[1] == scene.expected[VISIBLE] && occluded[1] == scene.expected[OCCLUDED];
    std::printf("%-6spyramid and culling: %.1f us, %d visible, %d occluded\n", ok ? "ok" : "WRONG", timing.medianUs, visible[1], occluded[1]);
    return ok;
}

}  // namespace

int main(int argc, char** argv) {
    try {
        if (argc == 2) return run(argv[1]) ? 0 : 1;
        std::fputs("usage: cull SCENE_FILE\n", stderr);
    } catch (const std::exception& e) {
        std::fprintf(stderr, "%s: %s\n", argv[1], e.what());
    }
    return 2;
}
