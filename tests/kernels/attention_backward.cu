// Both forms of attention's backward pass, on every layout and mask.
#include "support/attention_reference.cuh"

namespace {

using AttentionBackward = tensor_test;
using scenes::scene;
namespace attention = wl::kernels::attention;

template <class T>
struct derived {
  scenes::laid_out<T> q, k, v;
};

template <class T>
void expect_gradients(const scenes::staged<T>& in, const scenes::laid_out<T>& d_out,
                      const std::vector<float>& d_logarithms,
                      const std::vector<const derived<T>*>& forms) {
  const scene& s = in.s;
  const int group = s.heads / s.kv_heads;
  for (int i = 0; i < s.batches() * s.kv_heads; ++i) {
    const int batch = i / s.kv_heads;
    const int kv_head = i % s.kv_heads;
    scenes::estimate d_k(static_cast<size_t>(s.keys[batch]) * s.head_size);
    scenes::estimate d_v = d_k;
    for (int head = kv_head * group; head < (kv_head + 1) * group; ++head) {
      std::vector<double> own(s.queries[batch]);
      for (int query = 0; query < s.queries[batch] && !d_logarithms.empty(); ++query)
        own[query] = d_logarithms[in.logarithm_of(batch, head, query)];
      const auto d_q = scenes::exact_head(in, batch, head)
                           .differentiate(d_out.matrix(batch, head), own, d_k, d_v);
      for (size_t form = 0; form < forms.size(); ++form) {
        ASSERT_TRUE(d_q.template matches<T>(forms[form]->q.matrix(batch, head), s.head_size))
            << "dQ of sequence " << batch << ", head " << head << ", form " << form;
      }
    }
    for (size_t form = 0; form < forms.size(); ++form) {
      SCOPED_TRACE(testing::Message()
                   << "sequence " << batch << ", head " << kv_head << ", form " << form);
      ASSERT_TRUE(d_k.matches<T>(forms[form]->k.matrix(batch, kv_head), s.head_size));
      ASSERT_TRUE(d_v.matches<T>(forms[form]->v.matrix(batch, kv_head), s.head_size));
    }
  }
}

template <class T, int Size, bool WithEffects = false>
void check_gradients(const scene& s) {
  if (testing::Test::HasFailure()) return;
  SCOPED_TRACE(s);
  const scenes::staged<T> in(s);
  const attention::problem p = in.problem();
  const auto score = [&] {
    if constexpr (WithEffects) {
      return in.functor();
    } else {
      return attention::detail::as_given{};
    }
  }();
  const auto out = in.like_queries(0);
  const guarded<float> logarithms(in.logarithms(), 1);
  attention::forward<T, Size>(in.q.input(), in.k.input(), in.v.input(), out.output(),
                              logarithms.data(), p, nullptr, score);

  const auto d_out = in.like_queries(4);
  const std::vector<float> d_logarithms = random_floats(s.seed % 2 * in.logarithms(), -1, 1, 5);
  const wl::buffer<float> d_logarithms_there(d_logarithms);
  const auto derive = [&](auto... options) {
    derived<T> d{in.like_queries(0), in.like_keys(0), in.like_keys(0)};
    const size_t bytes = attention::backward_scratch_bytes(p, options...);
    const guarded<char> room(bytes, 0);
    attention::backward<T, Size>(in.q.input(), in.k.input(), in.v.input(), out.input(),
                                 logarithms.data(),
                                 {d_out.input(), d.q.output(), d.k.output(), d.v.output(),
                                  d_logarithms.empty() ? nullptr : d_logarithms_there.data()},
                                 p, room.data(), bytes, nullptr, options..., score);
    room.to_host();
    for (auto* each : {&d.q, &d.k, &d.v}) each->fetch();
    return d;
  };
  const derived<T> fast = derive();
  const derived<T> repeatable = derive(attention::repeatable{});
  expect_gradients(in, d_out, d_logarithms, {&fast, &repeatable});
  EXPECT_TRUE(same_elements(derive(attention::repeatable{}).q.fetched(), repeatable.q.fetched()));
  EXPECT_TRUE(same_elements(derive().k.fetched(), fast.k.fetched()));
}

template <class T, int Size, bool WithEffects = false>
void check_random_gradients(unsigned first_seed, int count) {
  for (int i = 0; i < (light() ? 3 : count); ++i)
    check_gradients<T, Size, WithEffects>(
        scenes::random_scene(first_seed + i, Size, 400, 400, false, WithEffects));
}

TEST_F(AttentionBackward, RandomScenesOfSmallHeads) {
  check_random_gradients<__half, 64>(1100, 24);
}
TEST_F(AttentionBackward, RandomScenesOfMediumHeads) {
  check_random_gradients<__nv_bfloat16, 128>(1200, 24);
}
TEST_F(AttentionBackward, RandomScenesWithAFunctor) {
  check_random_gradients<__half, 64, true>(1300, 24);
}

TEST_F(AttentionBackward, EmptySequencesAndHiddenRowsGetZeros) {
  scene s{{200, 200, 0, 70}, {0, 3, 150, 70}, 128, 4, 2, true, true};
  s.layout = scenes::keys_lie::packed_with_gaps;
  check_gradients<__nv_bfloat16, 128>(s);
  check_gradients<__half, 64>({{0}, {70}});
  check_gradients<__half, 64>({{70}, {0}});
}

TEST_F(AttentionBackward, MoreBlocksThanFitAtOnce) {
  if (light()) GTEST_SKIP() << "too slow under a sanitizer";
  check_gradients<__half, 64>({std::vector(20, 260), std::vector(20, 260), 64, 8, 8, true});
}

TEST_F(AttentionBackward, WithinTheSharedMemoryOfTheSmallestAmpereChips) {
  if (wl::has_wgmma()) GTEST_SKIP() << "a build for sm_90a has no kernels for Ampere";
  const wl::shared_limit limit(wl::facts("sm_86").shared_per_block);
  check_random_gradients<__half, 64>(1400, 3);
  check_random_gradients<__nv_bfloat16, 128>(1500, 3);
}

TEST_F(AttentionBackward, ScratchGrowsAsTheSequenceDoes) {
  const auto bytes = [](int tokens, auto... options) {
    return attention::backward_scratch_bytes({1, 16, 16, tokens, tokens, 128, true, 1}, options...);
  };
  EXPECT_EQ(bytes(163840), 10 * bytes(16384));
  EXPECT_EQ(bytes(16384, attention::repeatable{}), size_t{16} * 16384 * 8);
}

TEST_F(AttentionBackward, RefusesByNameAndWritesNothing) {
  const scenes::staged<__half> in({{40}, {40}});
  auto d_q = in.like_queries(0);
  auto d_k = in.like_keys(0);
  const size_t enough = attention::backward_scratch_bytes(in.problem());
  const wl::buffer<char> room(enough);
  const wl::buffer<float> logarithms(in.logarithms());
  const auto with = [&](auto change) {
    return [&, change] {
      attention::problem p = in.problem();
      attention::gradients<__half> d{in.q.input(), d_q.output(), d_k.output(), d_k.output()};
      size_t bytes = enough;
      change(p, d, bytes);
      attention::backward<__half, 64>(in.q.input(), in.k.input(), in.v.input(), in.q.input(),
                                      logarithms.data(), d, p, room.data(), bytes, nullptr);
    };
  };
  EXPECT_TRUE(refuses(with([](auto& p, auto&, auto&) { p.head_size = 256; }),
                      {"head_size is 256", "up to 128"}));
  EXPECT_TRUE(
      refuses(with([&](auto& p, auto&, auto&) { p.pages = {in.key_lengths.data(), 3, 16, 3}; }),
              {"paged"}));
  EXPECT_TRUE(refuses(with([](auto&, auto& d, auto&) { d.v.data = nullptr; }),
                      {"the gradient of v is null"}));
  EXPECT_TRUE(refuses(with([](auto&, auto&, auto& bytes) { --bytes; }), {"scratch has"}));
  for (auto* each : {&d_q, &d_k}) {
    each->fetch();
    EXPECT_TRUE(same_elements(each->fetched(),
                              std::vector(each->fetched().size(), guarded<__half>::pattern())));
  }
}

}  // namespace
