// The warpgroup's asynchronous matrix instructions (sm_90a).
#pragma once

#include <warpline/ptx/mma_names.cuh>

WARPLINE_BEGIN
namespace ptx {

/// The words of a wgmma that do not depend on N. `AAcross` and `BAcross` say that an operand is
/// MN-major: its M or N dimension is contiguous, and not K. `Pair` is -1 for a dense product, and
/// otherwise says which two of every four lanes give the pattern.
template <class A, class B, bool InRegisters, bool AAcross, bool BAcross, int Pair>
struct wgmma_form {
  static constexpr bool sparse = Pair >= 0;
  static constexpr int k = (sparse ? 64 : 32) / sizeof(A);
  static constexpr int pair = sparse ? Pair : 0;
  using option = text_if<sparse, '.', 's', 'p'>;
  using types = type_names<A, B>;
  // A dense product has its pattern in a comment.
  using before_pattern = text_if<!sparse, '/', '*'>;
  using after_pattern = text_if<!sparse, '*', '/'>;
  using last =
      decltype(text_if<!detail::is_int8<A>, ',', '1', ',', '1'>{} + text_if < sizeof(A) == 2 &&
                   !InRegisters,
               ',', AAcross ? '1' : '0' > {} + text_if<sizeof(A) == 2, ',', BAcross ? '1' : '0'>{});
};

/// A product of 64 x N in a `wgmma_form`, into N / 2 floats or integers a thread. `a` is a
/// descriptor or four registers.
template <int N>
struct wgmma;

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && (defined(__NVCC__) || defined(__CUDACC_RTC__))
// An asm statement needs literal operand numbers. WARPLINE_N<n> lists those of the sums after the
// first four, and each WARPLINE_SHAPE gives those of the inputs that follow the sums.
#define WARPLINE_N8(X)
#define WARPLINE_N16(X) WARPLINE_N8(X) X(4, 5, 6, 7)
#define WARPLINE_N24(X) WARPLINE_N16(X) X(8, 9, 10, 11)
#define WARPLINE_N32(X) WARPLINE_N24(X) X(12, 13, 14, 15)
#define WARPLINE_N40(X) WARPLINE_N32(X) X(16, 17, 18, 19)
#define WARPLINE_N48(X) WARPLINE_N40(X) X(20, 21, 22, 23)
#define WARPLINE_N56(X) WARPLINE_N48(X) X(24, 25, 26, 27)
#define WARPLINE_N64(X) WARPLINE_N56(X) X(28, 29, 30, 31)
#define WARPLINE_N72(X) WARPLINE_N64(X) X(32, 33, 34, 35)
#define WARPLINE_N80(X) WARPLINE_N72(X) X(36, 37, 38, 39)
#define WARPLINE_N88(X) WARPLINE_N80(X) X(40, 41, 42, 43)
#define WARPLINE_N96(X) WARPLINE_N88(X) X(44, 45, 46, 47)
#define WARPLINE_N104(X) WARPLINE_N96(X) X(48, 49, 50, 51)
#define WARPLINE_N112(X) WARPLINE_N104(X) X(52, 53, 54, 55)
#define WARPLINE_N120(X) WARPLINE_N112(X) X(56, 57, 58, 59)
#define WARPLINE_N128(X) WARPLINE_N120(X) X(60, 61, 62, 63)
#define WARPLINE_N136(X) WARPLINE_N128(X) X(64, 65, 66, 67)
#define WARPLINE_N144(X) WARPLINE_N136(X) X(68, 69, 70, 71)
#define WARPLINE_N152(X) WARPLINE_N144(X) X(72, 73, 74, 75)
#define WARPLINE_N160(X) WARPLINE_N152(X) X(76, 77, 78, 79)
#define WARPLINE_N168(X) WARPLINE_N160(X) X(80, 81, 82, 83)
#define WARPLINE_N176(X) WARPLINE_N168(X) X(84, 85, 86, 87)
#define WARPLINE_N184(X) WARPLINE_N176(X) X(88, 89, 90, 91)
#define WARPLINE_N192(X) WARPLINE_N184(X) X(92, 93, 94, 95)
#define WARPLINE_N200(X) WARPLINE_N192(X) X(96, 97, 98, 99)
#define WARPLINE_N208(X) WARPLINE_N200(X) X(100, 101, 102, 103)
#define WARPLINE_N216(X) WARPLINE_N208(X) X(104, 105, 106, 107)
#define WARPLINE_N224(X) WARPLINE_N216(X) X(108, 109, 110, 111)
#define WARPLINE_N232(X) WARPLINE_N224(X) X(112, 113, 114, 115)
#define WARPLINE_N240(X) WARPLINE_N232(X) X(116, 117, 118, 119)
#define WARPLINE_N248(X) WARPLINE_N240(X) X(120, 121, 122, 123)
#define WARPLINE_N256(X) WARPLINE_N248(X) X(124, 125, 126, 127)

#define WARPLINE_NAMES(i, j, k, l) ",%" #i ",%" #j ",%" #k ",%" #l
#define WARPLINE_f32(i, j, k, l) , "+f"(d[i]), "+f"(d[j]), "+f"(d[k]), "+f"(d[l])
#define WARPLINE_s32(i, j, k, l) , "+r"(d[i]), "+r"(d[j]), "+r"(d[k]), "+r"(d[l])

// clang-format off
#define WARPLINE_ISSUE(N, Sum, sum, kind, Left, left, inputs, keep, B, E, sp, K, ab, from, P, to, end) \
  template <class Form>                                                                         \
  WARPLINE_DEVICE static void issue(Sum* d, Left a, uint64_t b, unsigned pattern, bool add) {   \
    asm volatile("{.reg .pred p; setp.ne.b32 p, %" #keep ", 0; "                                \
                 "wgmma.mma_async%" #sp ".sync.aligned.m64n" #N "k%" #K "." #sum "%" #ab        \
                 " {%0,%1,%2,%3" WARPLINE_N##N(WARPLINE_NAMES) "}, " left ", %" #B ", "         \
                 "%" #from " %" #E ", %" #P ", %" #to " p%" #end ";}"                           \
                 : kind(d[0]), kind(d[1]), kind(d[2]), kind(d[3]) WARPLINE_N##N(WARPLINE_##sum) \
                 : "r"(static_cast<int>(add)), "l"(b), "r"(pattern), "C"(Form::option::letters),\
                   "n"(Form::k), "C"(Form::types::letters), "C"(Form::before_pattern::letters), \
                   "n"(Form::pair), "C"(Form::after_pattern::letters), "C"(Form::last::letters),\
                   inputs                                                                       \
                 : "memory");                                                                   \
  }

#define WARPLINE_A_IN_REGISTERS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])
#define WARPLINE_EITHER_A(N, Sum, sum, kind, i0, i1, i2, i3, i4, i5, i6, i7, i8, i9, A0, A1, A2, A3) \
  WARPLINE_ISSUE(N, Sum, sum, kind, uint64_t, "%" #A0, "l"(a),                                  \
                 i0, i1, i2, i3, i4, i5, i6, i7, i8, i9)                                        \
  WARPLINE_ISSUE(N, Sum, sum, kind, const unsigned*, "{%" #A0 ",%" #A1 ",%" #A2 ",%" #A3 "}",   \
                 WARPLINE_A_IN_REGISTERS, i0, i1, i2, i3, i4, i5, i6, i7, i8, i9)

// Above 32 columns, integer products have only the multiples of 16.
#define WARPLINE_FLOAT_SHAPE(N, ...)                                                            \
  template <> struct wgmma<N> { WARPLINE_EITHER_A(N, float, f32, "+f", __VA_ARGS__) };
#define WARPLINE_SHAPE(N, ...)                                                                  \
  template <> struct wgmma<N> {                                                                 \
    WARPLINE_EITHER_A(N, float, f32, "+f", __VA_ARGS__)                                         \
    WARPLINE_EITHER_A(N, int, s32, "+r", __VA_ARGS__)                                           \
  };

WARPLINE_SHAPE(8, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17)
WARPLINE_SHAPE(16, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21)
WARPLINE_SHAPE(24, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25)
WARPLINE_SHAPE(32, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29)
WARPLINE_FLOAT_SHAPE(40, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33)
WARPLINE_SHAPE(48, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37)
WARPLINE_FLOAT_SHAPE(56, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41)
WARPLINE_SHAPE(64, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45)
WARPLINE_FLOAT_SHAPE(72, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49)
WARPLINE_SHAPE(80, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53)
WARPLINE_FLOAT_SHAPE(88, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57)
WARPLINE_SHAPE(96, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61)
WARPLINE_FLOAT_SHAPE(104, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65)
WARPLINE_SHAPE(112, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69)
WARPLINE_FLOAT_SHAPE(120, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73)
WARPLINE_SHAPE(128, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77)
WARPLINE_FLOAT_SHAPE(136, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81)
WARPLINE_SHAPE(144, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85)
WARPLINE_FLOAT_SHAPE(152, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89)
WARPLINE_SHAPE(160, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93)
WARPLINE_FLOAT_SHAPE(168, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97)
WARPLINE_SHAPE(176, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101)
WARPLINE_FLOAT_SHAPE(184, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105)
WARPLINE_SHAPE(192, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109)
WARPLINE_FLOAT_SHAPE(200, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113)
WARPLINE_SHAPE(208, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117)
WARPLINE_FLOAT_SHAPE(216, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121)
WARPLINE_SHAPE(224, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125)
WARPLINE_FLOAT_SHAPE(232, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129)
WARPLINE_SHAPE(240, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133)
WARPLINE_FLOAT_SHAPE(248, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137)
WARPLINE_SHAPE(256, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 140, 141)
// clang-format on

#undef WARPLINE_SHAPE
#undef WARPLINE_FLOAT_SHAPE
#undef WARPLINE_EITHER_A
#undef WARPLINE_A_IN_REGISTERS
#undef WARPLINE_ISSUE
#undef WARPLINE_s32
#undef WARPLINE_f32
#undef WARPLINE_NAMES
#endif

/// Orders ordinary accesses to registers before the wgmma that uses them.
WARPLINE_DEVICE void wgmma_fence() {
  if constexpr (detail::has_wgmma) asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

WARPLINE_DEVICE void wgmma_commit() {
  if constexpr (detail::has_wgmma) asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
WARPLINE_DEVICE void wgmma_wait() {
  if constexpr (detail::has_wgmma)
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// The compiler does not know that wgmma is asynchronous. This stops it from moving a read or a
/// write of `x` across a fence or a wait.
WARPLINE_DEVICE void pin(float& x) { asm volatile("" : "+f"(x)::"memory"); }
WARPLINE_DEVICE void pin(unsigned& x) { asm volatile("" : "+r"(x)::"memory"); }
WARPLINE_DEVICE void pin(double& x) { asm volatile("" : "+d"(x)::"memory"); }
WARPLINE_DEVICE void pin(int& x) { asm volatile("" : "+r"(x)::"memory"); }

/// `pin`, and gives `x` a new name, which costs no instruction. ptxas 12.8 and 13.0 overlook that
/// wgmma changes its sums. If a register is read before one under the same name, they may move the
/// read after it, or use its result in place of a later read's.
WARPLINE_DEVICE void renew(float& x) {
  asm volatile("mov.b32 %0, %1;" : "=f"(x) : "f"(x) : "memory");
}
WARPLINE_DEVICE void renew(int& x) {
  asm volatile("mov.b32 %0, %1;" : "=r"(x) : "r"(x) : "memory");
}

/// Gives `x` a new name and no value, for a wgmma that replaces it.
WARPLINE_DEVICE void forget(float& x) { asm volatile("" : "=f"(x)); }
WARPLINE_DEVICE void forget(int& x) { asm volatile("" : "=r"(x)); }

/// ptxas moves no instruction across this one, which signals none of the profiler's events.
WARPLINE_DEVICE void hold_order() { asm volatile("pmevent.mask 0;" ::: "memory"); }

/// Stops the compiler from putting off the calculation of a descriptor until its use.
WARPLINE_DEVICE void need_now(uint64_t descriptor) { asm volatile("" ::"l"(descriptor)); }

/// `to = from`, at this point and no earlier. With a plain copy ptxas would compute `from` directly
/// in the registers of `to`, while a product is still reading them. An xor with a zero that ptxas
/// cannot predict prevents that.
template <int Count>
WARPLINE_DEVICE void copy_in_place(unsigned (&to)[Count], const unsigned (&from)[Count]) {
  unsigned sms = 0;
  if constexpr (detail::has_wgmma) asm volatile("mov.u32 %0, %%nsmid;" : "=r"(sms)::"memory");
#pragma unroll
  for (int i = 0; i < Count; ++i)
    asm volatile("xor.b32 %0, %1, %2;" : "=r"(to[i]) : "r"(from[i]), "r"(sms >> 31) : "memory");
}

}  // namespace ptx
WARPLINE_END
