// Encoding a TMA tensor map without linking libcuda.
#pragma once

#include <cstring>

#include <warpline/host/device.cuh>
#include <warpline/memory/source.cuh>

WARPLINE_BEGIN
namespace detail {

/// Stands in for the data of an empty array: TMA faults on an unmapped base, though it reads
/// nothing.
static __device__ uint4 nothing[8];

static inline char* address_of_nothing() {
  void* address = nullptr;
  warpline::check(cudaGetSymbolAddress(&address, nothing), "making an empty source or sink");
  return static_cast<char*>(address);
}

/// The element type for a tensor map. Beyond its size, it tells a reducing store how to add, and a
/// load to round floats to tf32.
template <class T>
constexpr CUtensorMapDataType map_type() {
  if (::std::is_same_v<T, __half>) return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  if (::std::is_same_v<T, __nv_bfloat16>) return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  if (::std::is_same_v<T, float>) return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  if (::std::is_same_v<T, tf32>) return CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  if (sizeof(T) == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (sizeof(T) == 2) return CU_TENSOR_MAP_DATA_TYPE_UINT16;
  return sizeof(T) == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

constexpr CUtensorMapSwizzle map_swizzle(int bytes) {
  if (bytes == 128) return CU_TENSOR_MAP_SWIZZLE_128B;
  if (bytes == 64) return CU_TENSOR_MAP_SWIZZLE_64B;
  return bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

/// Drivers up to 13.1 may wrongly set one bit in the map of an array under 128 KB. This clears it,
/// as CUTLASS does.
inline void mend_small_map(CUtensorMap& map, uint64_t span_bytes) {
  static const bool affected = [] {
    int version = 0;
    return detail::succeeded(cudaDriverGetVersion(&version)) && version <= 13010;
  }();
  if (affected && span_bytes < uint64_t{128} * 1024) map.opaque[1] &= ~(uint64_t{1} << 21);
}

/// The fields have passed every rule.
template <class Tile, class... Options>
void encode_map(array_fields<Tile::rank>& array) {
  using how = transfer<Tile, Options...>;
  constexpr int rank = Tile::rank;
  cuuint64_t extents[rank];
  cuuint64_t strides[rank];
  cuuint32_t box[rank];
  cuuint32_t steps[rank];
  uint64_t span = layout_of<Tile>::element_bytes;
  for (int d = 0; d < rank; ++d) {
    const int i = rank - 1 - d;  // TMA counts from the innermost.
    extents[i] = static_cast<cuuint64_t>(
        array.empty ? 1 : array.extents[d] * (i == 0 ? how::map_elements : 1));
    strides[i] = static_cast<cuuint64_t>(array.empty ? 16 : array.strides[d]);
    box[i] =
        static_cast<cuuint32_t>(how::is_sliced && d == rank - 2 ? array.slice_rows : how::box(d));
    steps[i] = 1;
    span += static_cast<uint64_t>(array.empty ? 0 : (array.extents[d] - 1) * array.strides[d]);
  }
  CUtensorMap map{};
  const auto encode = [&] {
    return detail::encode_tensor_map(
        &map, map_type<typename Tile::value_type>(), cuuint32_t{rank}, array.base, extents,
        strides + 1, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        detail::map_swizzle(layout_of<Tile>::swizzle), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult result = encode();
  if (result == CUDA_ERROR_INVALID_CONTEXT) {  // This thread has made no CUDA call that binds one.
    warpline::check(cudaSetDevice(current_device()), "binding the GPU to this thread");
    result = encode();
  }
  warpline::require(result == CUDA_SUCCESS,
                    "cuTensorMapEncodeTiled refused the array with driver error ", result);
  detail::mend_small_map(map, span);
  static_assert(sizeof(map) == sizeof(array.map));
  ::std::memcpy(array.map, &map, sizeof(map));
  array.mapped = true;
}

}  // namespace detail
WARPLINE_END
