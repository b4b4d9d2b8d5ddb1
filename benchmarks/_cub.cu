// CUB's own algorithms on float32, for _cub.py. Libraries that wrap CUB add launches of their own.

#include <cub/cub.cuh>

// `Call` in _cub.py has the same fields.
struct Call {
    void* scratch;
    size_t scratch_bytes;
    const float* in;
    void* out;
    // The offsets of segments, or room for a second result.
    void* other;
    cudaStream_t stream;
    int length;
    // Of bins or of segments, or the level to select above, in hundredths.
    int count;
};

struct IsAbove {
    float level;
    __device__ bool operator()(float x) const { return x > level; }
};

#define EXPORT(name, algorithm, ...)                                                  \
    extern "C" int cub_##name(Call c) {                                               \
        return algorithm(c.scratch, c.scratch_bytes, c.in, __VA_ARGS__, c.stream);    \
    }

EXPORT(sum, cub::DeviceReduce::Sum, (float*)c.out, c.length)
EXPORT(argmax, cub::DeviceReduce::ArgMax, (float*)c.out, (long long*)c.other, c.length)
EXPORT(scan, cub::DeviceScan::InclusiveSum, (float*)c.out, c.length)
EXPORT(histogram, cub::DeviceHistogram::HistogramEven, (int*)c.out, c.count + 1, 0.f, 1.f, c.length)
EXPORT(select, cub::DeviceSelect::If, (float*)c.out, (int*)c.other, c.length, IsAbove{c.count / 100.f})
EXPORT(segments, cub::DeviceSegmentedReduce::Sum, (float*)c.out, c.count, (int*)c.other, (int*)c.other + 1)
