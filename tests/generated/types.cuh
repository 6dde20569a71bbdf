// The types and operators that the type tests combine, and which go together.
#pragma once

#include <cuda_fp8.h>

#include <warpline/warpline.cuh>

namespace types {

namespace wl = warpline;

/// A user's number with every operator, byte by byte, and no default constructor.
template <int Bytes, int Alignment>
struct alignas(Alignment) number {
  unsigned char bytes[Bytes];

  __host__ __device__ explicit number(unsigned seed) {
    for (int i = 0; i < Bytes; ++i)
      bytes[i] = static_cast<unsigned char>((seed >> (i % 4 * 8)) + i);
  }

  template <class Combine>
  __host__ __device__ number with(const number& other, Combine combine) const {
    number both = *this;
    for (int i = 0; i < Bytes; ++i)
      both.bytes[i] = static_cast<unsigned char>(combine(bytes[i], other.bytes[i]));
    return both;
  }
  __host__ __device__ number operator+(const number& b) const {
    return with(b, cuda::std::plus<>{});
  }
  __host__ __device__ number operator&(const number& b) const {
    return with(b, cuda::std::bit_and<>{});
  }
  __host__ __device__ number operator|(const number& b) const {
    return with(b, cuda::std::bit_or<>{});
  }
  __host__ __device__ number operator^(const number& b) const {
    return with(b, cuda::std::bit_xor<>{});
  }
  __host__ __device__ bool operator<(const number& b) const {
    for (int i = 0; i < Bytes; ++i) {
      if (bytes[i] != b.bytes[i]) return bytes[i] < b.bytes[i];
    }
    return false;
  }
  void operator&() const = delete;  // Generic code must not take its address that way.
};

template <class... Types>
struct list {};

using integers = list<bool, char, signed char, unsigned char, short, unsigned short, int, unsigned,
                      long, unsigned long, long long, unsigned long long, wchar_t, char16_t,
                      char32_t, __int128, unsigned __int128>;
using floats = list<__half, __nv_bfloat16, float, double>;
using pairs = list<__half2, __nv_bfloat162>;
using users = list<number<3, 1>, number<10, 2>, number<5, 32>>;

using sums = list<wl::plus>;
using extremes = list<wl::minimum, wl::maximum, wl::minimum_number, wl::maximum_number>;
using bitwise = list<wl::bit_and, wl::bit_or, wl::bit_xor>;
using arg_extremes = list<wl::arg_minimum, wl::arg_maximum>;

template <class T>
struct tag {
  using type = T;
};

/// Calls `visit(tag<T>{}, op)` for every type with every operator.
template <class T, class... Ops, class Visit>
void each_operator(list<Ops...>, Visit visit) {
  (visit(tag<T>{}, Ops{}), ...);
}
template <class... Types, class Ops, class Visit>
void each_combination(list<Types...>, Ops ops, Visit visit) {
  (each_operator<Types>(ops, visit), ...);
}

}  // namespace types
