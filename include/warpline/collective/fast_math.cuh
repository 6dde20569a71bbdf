// Exponentials and tanh for inner loops, without -use_fast_math.
#pragma once

#include <warpline/ptx/math.cuh>

WARPLINE_BEGIN

/// 2^x in one instruction, within 2 ulp. A result below 2^-126 is zero.
WARPLINE_DEVICE float fast_exp2(float x) { return ptx::exp2_approx(x); }

/// e^x in two instructions, where `__expf` takes five. The error grows to about `2 + |x|` ulp.
WARPLINE_DEVICE float fast_exp(float x) { return warpline::fast_exp2(x * 1.44269504F); }

/// tanh x in one instruction, with a relative error of at most 2^-11.
WARPLINE_DEVICE float fast_tanh(float x) { return ptx::tanh_approx(x); }

WARPLINE_END
