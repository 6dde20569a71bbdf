// The checks of a whole call, made before anything is queued.
#pragma once

#include <warpline/kernels/gemm/job.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// What the checks of an input know: the job, and the bytes that it writes.
template <class Job>
struct input_checks {
  const Job& job;
  wl::byte_span c;
  wl::byte_span room;

  void apart(const wl::byte_span& input) const {
    wl::require_apart(c, input);
    wl::require_apart(room, input);
  }

  /// `count` matrices of an epilogue, which need no more alignment than their elements.
  template <class T>
  wl::byte_span spanned(const char* name, const T* data, int rows, int64_t pitch,
                        repeated many) const {
    wl::byte_span all = wl::require_matrix(name, data, c.begin == c.end ? 0 : rows, job.p.n, pitch);
    wl::require(many.stride >= 0 && many.stride < (int64_t{1} << 48) / (::std::max)(many.count, 1),
                name, " has a stride of ", many.stride,
                " elements; it must be 0 or more, and span under 2^48");
    if (all.begin != all.end && many.count > 1)
      all.end += static_cast<size_t>((many.count - 1) * many.stride) * sizeof(T);
    return all;
  }

  template <class T>
  void beside(const char* name, const T* data, side_array size) const {
    const auto all = wl::require_array(name, data, size.elements());
    wl::require(all.begin % 16 == 0, name, " must be aligned to 16 bytes");
    apart(all);
  }

  void of_scale(const char* name, scale s, int rows, int matrices) const {
    wl::require(s.step == 0 || s.step == 1, name, " has a step of ", s.step, "; it must be 0 or 1");
    wl::require(s.stride >= 0 && s.stride < (int64_t{1} << 48) / (::std::max)(matrices, 1), name,
                " has a stride of ", s.stride,
                " elements; it must be 0 or more, and span under 2^48");
    if (c.begin != c.end && matrices > 0)
      apart(wl::require_array(name, s.values,
                              ((matrices - 1) * s.stride) + (s.step == 0 ? 1 : rows)));
  }

  void operator()(const scales& s) const {
    wl::require(!Job::is_grouped || s.a.stride == 0, "scales.a has a stride of ", s.a.stride,
                "; with groups a is one matrix, so the stride must be 0");
    of_scale("scales.a", s.a, job.p.m, job.matrices());
    of_scale("scales.b", s.b, job.p.n, job.matrices());
    if (Job::is_gated) of_scale("scales.up", s.up, job.p.n, job.matrices());
  }

  void operator()(const block_scales& s) const {
    wl::require(s.a_pitch >= job.p.m && s.a_pitch % 4 == 0 &&
                    s.a_pitch < (int64_t{1} << 37) / (::std::max)(job.steps(), 1),
                "block_scales.a has a pitch of ", s.a_pitch,
                "; it must be a multiple of 4, from m, ", job.p.m, ", and span under 2^37");
    beside("block_scales.a", s.a, job.a_scales_size());
    beside("block_scales.b", s.b, job.b_scales_size());
    if (Job::is_gated) beside("block_scales.up", s.up, job.b_scales_size());
  }

  void operator()(const sparse& s) const {
    beside("sparse.pattern", s.pattern, job.pattern_size());
    if (Job::is_gated) beside("sparse.up", s.up, job.pattern_size());
  }

  template <class Epilogue>
  void operator()(const Epilogue&) const {}

  template <class First, class Second>
  void operator()(const both<First, Second>& pair) const {
    (*this)(pair.first);
    (*this)(pair.second);
  }

  template <class T>
  void operator()(const bias<T>& b) const {
    apart(spanned("bias", b.values, 1, job.p.n, {job.matrices(), b.stride}));
  }

  template <class T>
  void operator()(const residual<T>& r) const {
    wl::require(!Job::is_grouped || r.stride == 0, "residual has a stride of ", r.stride,
                "; with groups it is one matrix, as c is, so the stride must be 0");
    const auto all = spanned("residual", r.values, job.p.m, r.pitch, {job.matrices(), r.stride});
    // The thread that writes an element of C is the one that reads it.
    const bool is_c = all.begin == c.begin && sizeof(T) == sizeof(typename Job::out) &&
                      r.pitch == job.p.c_pitch &&
                      (job.matrices() == 1 || r.stride == job.each_c().stride);
    if (!is_c) apart(all);
  }
};

/// Throws `wl::error` for a call that no method can take. Returns the bytes that C spans, or 0 if
/// there is no work to do.
template <class Job>
size_t accept(const Job& job, scratch room) {
  const auto& p = job.p;
  wl::require(job.matrices() >= 0, "there are ", job.matrices(),
              Job::is_grouped ? " groups" : " batches", "; the least is 0");
  const spans of =
      detail::require_matrices(p, job.each_a(), job.each_b(), job.each_c(), Job::is_sparse);
  const input_checks<Job> check{job, of.c, wl::require_scratch(room.data, room.bytes, room.bytes)};
  for (const wl::byte_span& matrix : {of.c, of.a, of.b}) wl::require_apart(check.room, matrix);
  if constexpr (Job::is_gated) {
    check.apart(detail::require_vectors("up", job.gate.up, p.n, job.b_columns(), p.b_pitch,
                                        Job::b_order, job.each_b()));
    check(job.gate.activation);
  }
  if constexpr (Job::is_grouped)
    check.apart(wl::require_array("ends", job.many.ends, job.many.count));
  check(job.stored.scaling);
  check(job.stored.sparsity);
  check(job.epilogue);
  return job.matrices() > 0 ? of.c.end - of.c.begin : 0;
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
