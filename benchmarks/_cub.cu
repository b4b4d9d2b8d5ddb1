// CUB's own algorithms for _cub.py, most on float32. Libraries that wrap CUB add launches of their own.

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

// Adds uint32 up in 64 bits.
extern "C" int cub_widening_scan(Call c) {
    return cub::DeviceScan::ExclusiveScan(
        c.scratch, c.scratch_bytes, (const unsigned*)c.in, (unsigned long long*)c.out,
        cuda::std::plus<unsigned long long>{}, 0ull, c.length, c.stream);
}

// Sorts uint32 labels by their lowest `count` bits, each with a word of `other`.
extern "C" int cub_sort_labels(Call c) {
    return cub::DeviceRadixSort::SortPairs(
        c.scratch, c.scratch_bytes, (const unsigned*)c.in, (unsigned*)c.out, (const unsigned*)c.other,
        (unsigned*)c.out + c.length, c.length, 0, c.count, c.stream);
}

#define EXPORT(name, algorithm, ...)                                                  \
    extern "C" int cub_##name(Call c) {                                               \
        return algorithm(c.scratch, c.scratch_bytes, c.in, __VA_ARGS__, c.stream);    \
    }

EXPORT(sum, cub::DeviceReduce::Sum, (float*)c.out, c.length)
EXPORT(argmax, cub::DeviceReduce::ArgMax, (float*)c.out, (long long*)c.other, c.length)
EXPORT(scan, cub::DeviceScan::InclusiveSum, (float*)c.out, c.length)
EXPORT(sort, cub::DeviceRadixSort::SortKeys, (float*)c.out, c.length, 0, 32)
EXPORT(histogram, cub::DeviceHistogram::HistogramEven, (int*)c.out, c.count + 1, 0.f, 1.f, c.length)
EXPORT(select, cub::DeviceSelect::If, (float*)c.out, (int*)c.other, c.length, IsAbove{c.count / 100.f})
EXPORT(segments, cub::DeviceSegmentedReduce::Sum, (float*)c.out, c.count, (int*)c.other, (int*)c.other + 1)
