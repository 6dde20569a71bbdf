// Every method of attention's forward pass, on every layout, mask and head size.
#include "support/attention_reference.cuh"

namespace {

namespace attention = wl::kernels::attention;
using AttentionForward = tensor_test;
using bfloat = __nv_bfloat16;
using scenes::keys_lie;
using scenes::scene;

template <class T>
void expect_attended(const scenes::staged<T>& in, const std::vector<scenes::exact_head>& exact,
                     const scenes::laid_out<T>& out, size_t copy, std::vector<float> logarithms) {
  for (int i = 0; i < in.s.batches() * in.s.heads; ++i) {
    const int batch = i / in.s.heads;
    const int head = i % in.s.heads;
    ASSERT_TRUE(exact[i].out.matches<T>(out.matrix(batch, head, copy), in.s.head_size))
        << "sequence " << batch << ", head " << head;
    for (int query = 0; query < in.s.queries[batch]; ++query) {
      const float own =
          std::exchange(logarithms[in.logarithm_of(batch, head, query)], guarded<float>::pattern());
      const double want = exact[i].logarithms[query];
      ASSERT_TRUE(std::isinf(want) ? own == want
                                   : std::abs(own - want) < 1e-4 * (1 + std::abs(want)))
          << "sequence " << batch << ", head " << head << ", query " << query << " has " << own
          << ", not " << want;
    }
  }
  EXPECT_TRUE(same_elements(logarithms, std::vector(logarithms.size(), guarded<float>::pattern())));
}

bool is_tested(attention::detail::key_split split) {
  if (light() && (split.warps == 2 || split.warps == 8 || split.parts > 3)) return false;
  return !split.in_scratch || split.parts == 3 || split.parts == 24;
}

/// The launcher's own choice, twice, and then every method that it could have chosen. They are
/// queued back to back, so each may start while the one before still uses the scratch.
template <class T, int Size, bool WithEffects = false>
void check_methods(const scene& s) {
  namespace internal = attention::detail;
  if (testing::Test::HasFailure()) return;
  SCOPED_TRACE(s);
  const scenes::staged<T> in(s);
  const auto exact = scenes::exact_heads(in);
  const attention::problem p = in.problem();
  const size_t bytes = attention::scratch_bytes(p);
  const guarded<char> room(bytes, 0);
  const auto score = [&] {
    if constexpr (WithEffects) {
      return in.functor();
    } else {
      return internal::as_given{};
    }
  }();
  using Score = std::remove_const_t<decltype(score)>;
  using method = internal::method<T, Score>;
  std::vector<method> methods(2);
  if (!internal::has_no_queries(p)) {
    internal::each_method<T, Size, Score>(p, bytes, nullptr, [&](const method& m) {
      if (is_tested(m.split)) methods.push_back(m);
    });
  }

  auto out = in.like_queries(0, methods.size());
  const guarded<float> logarithms(methods.size() * in.logarithms(), 1);
  for (size_t i = 0; i < methods.size(); ++i) {
    float* const own = logarithms.data() + (i * in.logarithms());
    if (i < 2) {
      attention::forward<T, Size>(in.q.input(), in.k.input(), in.v.input(), out.output(i), own, p,
                                  nullptr, attention::scratch{room.data(), bytes}, score);
    } else {
      methods[i].launch({in.q.input(), in.k.input(), in.v.input(), out.output(i), own, p, nullptr},
                        methods[i], room.data(), score);
    }
  }
  out.fetch();
  room.to_host();
  const std::vector<float> got = logarithms.to_host();
  for (size_t i = 0; i < methods.size() && !testing::Test::HasFailure(); ++i) {
    const method& m = methods[i];
    SCOPED_TRACE(testing::Message()
                 << m.rows << " rows, order " << static_cast<int>(m.how) << ", " << m.split.parts
                 << " parts of " << m.split.warps << " warps, in scratch " << m.split.in_scratch);
    const float* const own = got.data() + (i * in.logarithms());
    expect_attended(in, exact, out, i, {own, own + in.logarithms()});
  }
  for (int i = 0; i < s.batches() * s.heads; ++i)
    EXPECT_EQ(out.matrix(i / s.heads, i % s.heads, 0), out.matrix(i / s.heads, i % s.heads, 1));
}

template <class T, int Size, bool WithEffects = false>
void check_random_scenes(unsigned first_seed, int most_queries, int most_keys) {
  for (unsigned i = 0; i < (light() ? 3 : 24); ++i) {
    check_methods<T, Size, WithEffects>(
        scenes::random_scene(first_seed + i, Size, most_queries, most_keys, true, WithEffects));
  }
}

TEST_F(AttentionForward, RandomPrefillsOfSmallHeads) {
  check_random_scenes<__half, 64>(100, 450, 450);
}
TEST_F(AttentionForward, RandomPrefillsOfMediumHeads) {
  check_random_scenes<bfloat, 128>(200, 330, 400);
}
TEST_F(AttentionForward, RandomPrefillsOfLargeHeads) {
  check_random_scenes<bfloat, 256>(300, 200, 330);
}
TEST_F(AttentionForward, RandomPrefillsWithAFunctor) {
  check_random_scenes<__half, 64, true>(400, 450, 600);
}

TEST_F(AttentionForward, RandomDecodingSteps) {
  check_random_scenes<__half, 64>(500, 8, 2500);
  check_random_scenes<bfloat, 128>(600, 8, 2500);
  check_random_scenes<bfloat, 256>(700, 8, 1200);
  check_random_scenes<__half, 64, true>(800, 8, 1200);
}

TEST_F(AttentionForward, ManyRaggedTilesForEachBlock) {
  if (light()) GTEST_SKIP() << "too slow under a sanitizer";
  scene s;
  for (int b = 0; b < 70; ++b) s.queries.push_back(b % 9 == 0 ? 0 : b * 37 % 290);
  s.keys = s.queries;
  s.heads = 6;
  s.kv_heads = 3;
  s.causal = true;
  s.layout = keys_lie::packed_with_gaps;
  check_methods<__half, 64>(s);
  s.head_size = 128;
  s.before = 100;
  check_methods<bfloat, 128>(s);
}

TEST_F(AttentionForward, MorePagesThanAWarpLooksUpAtOnce) {
  scene s{{2, 2}, {light() ? 2200 : 9001, 17}, 128, 4, 1, true, true};
  s.layout = keys_lie::paged;
  check_methods<bfloat, 128>(s);
}

TEST_F(AttentionForward, EmptySequencesHiddenRowsAndEmptyParts) {
  for (const keys_lie layout : {keys_lie::padded, keys_lie::packed, keys_lie::paged}) {
    scene s{{5, 5, 5}, {0, 2, 1300}, 128, 4, 2, true, true};
    s.layout = layout;
    check_methods<bfloat, 128>(s);
    s.queries = {300, 300, 0};
    check_methods<bfloat, 128>(s);
  }
}

TEST_F(AttentionForward, WithinTheSharedMemoryOfAmpereChips) {
  if (wl::has_wgmma()) GTEST_SKIP() << "a build for sm_90a has no kernels for Ampere";
  for (const char* chip : {"A100", "sm_86"}) {
    SCOPED_TRACE(chip);
    const wl::shared_limit limit(wl::facts(chip).shared_per_block);
    for (unsigned seed = 900; seed < (light() ? 902 : 906); ++seed) {
      const int queries = seed % 2 == 0 ? 300 : 8;
      check_methods<__half, 64>(scenes::random_scene(seed, 64, queries, 300, true, false));
      check_methods<bfloat, 128>(scenes::random_scene(seed, 128, queries, 300, true, false));
      check_methods<bfloat, 256>(scenes::random_scene(seed, 256, queries, 300, true, false));
    }
  }
}

TEST_F(AttentionForward, OneQuerySeesAllKeysOrOnlyTheFirst) {
  const wl::buffer<__half> zeros(size_t{100} * 64);
  const wl::buffer<__half> out(64);
  const wl::buffer<float> logarithm(1);
  const attention::tensor<const __half> in{zeros.data(), 0, 0, 64};
  attention::problem p{1, 1, 1, 1, 100, 64, true, 1};
  for (const int seen : {1, 100}) {
    attention::forward<__half, 64>(in, in, in, {out.data(), 0, 0, 64}, logarithm.data(), p,
                                   nullptr);
    EXPECT_NEAR(std::exp(logarithm.to_host()[0]), seen, 1e-3);
    p.align_to_last_key = true;
  }
}

TEST_F(AttentionForward, ACapturedStepFollowsTheLengthsOnTheDevice) {
  for (const bool with_scratch : {false, true}) {
    scene s{{1, 1}, {3000, 700}, 128, 8, 2, true, true};
    s.layout = keys_lie::paged;
    const scenes::staged<bfloat> in(s);
    const attention::problem p = in.problem();
    const wl::buffer<char> room(with_scratch ? attention::scratch_bytes(p) : 0);
    auto out = in.like_queries(0);
    const graph step([&](cudaStream_t stream) {
      attention::forward<bfloat, 128>(in.q.input(), in.k.input(), in.v.input(), out.output(),
                                      nullptr, p, stream,
                                      attention::scratch{room.data(), room.size()});
    });
    for (const int length : {0, 1, 16, 17, 699, 700}) {
      const std::vector<int> lengths{4 * length, length};
      wl::check(cudaMemcpy(in.key_lengths.data(), lengths.data(), 2 * sizeof(int),
                           cudaMemcpyHostToDevice));
      wl::synchronize();
      step.replay();
      out.fetch();
      for (int i = 0; i < 2 * s.heads; ++i) {
        const scenes::exact_head exact(in, i / s.heads, i % s.heads, lengths[i / s.heads]);
        ASSERT_TRUE(exact.out.matches<bfloat>(out.matrix(i / s.heads, i % s.heads), 128)) << length;
      }
    }
  }
}

TEST_F(AttentionForward, APagePast32BitsOfElements) {
  if (!has_room_for(9)) GTEST_SKIP() << "needs 9 GiB";
  constexpr int64_t page = int64_t{16} * 128;
  constexpr int pages = (1 << 21) + 10;
  const wl::buffer<bfloat> cache(pages * page);
  const auto values = converted<bfloat>(random_floats(page, -1, 1, 1));
  wl::check(cudaMemcpy(cache.data() + ((pages - 2) * page), values.data(), sizeof(bfloat) * page,
                       cudaMemcpyHostToDevice));
  const wl::buffer<int> table(std::vector{pages - 2});
  const wl::buffer<bfloat> out(128);
  attention::problem p{1, 1, 1, 1, 1, 128, false, 1};
  p.pages = {table.data(), 1, 16, pages};
  const attention::tensor<const bfloat> in{cache.data(), page, 0, 128};
  attention::forward<bfloat, 128>(in, in, in, {out.data(), 0, 0, 128}, nullptr, p, nullptr);
  EXPECT_TRUE(same_elements(out.to_host(), std::vector(values.begin(), values.begin() + 128)));
}

TEST_F(AttentionForward, TheScratchOfALargeServingStepIsBounded) {
  const int lengths = 0;
  attention::problem p{256, 64, 8, 8, 131072, 128, true, 1};
  p.key_lengths = &lengths;
  EXPECT_LE(attention::scratch_bytes(p), size_t{64} << 20);
  p.batches = 4;
  EXPECT_GT(attention::scratch_bytes(p), 0U);
}

TEST_F(AttentionForward, RefusesBadOptionsByName) {
  scene s{{4, 4}, {40, 40}};
  s.layout = keys_lie::paged;
  const scenes::staged<__half> in(s);
  auto out = in.like_queries(0);
  const auto with = [&](auto change) {
    return [&, change] {
      attention::problem p = in.problem();
      attention::scratch room{};
      change(p, room);
      attention::forward<__half, 64>(in.q.input(), in.k.input(), in.v.input(), out.output(),
                                     nullptr, p, nullptr, room);
    };
  };
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.window_before = -2; }), {"-2 keys before"}));
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.pages.rows = 0; }), {"pages of 0 rows"}));
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.pages.stride = 1; }), {"stride is 1"}));
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.key_starts = p.key_lengths; }),
                      {"both pages and key_starts"}));
  EXPECT_TRUE(refuses(with([](auto&, auto& room) { room.bytes = 64; }), {"scratch is null"}));
  EXPECT_TRUE(
      refuses([] { attention::detail::functor_among(attention::soft_cap{0}); }, {"soft cap is 0"}));
  out.fetch();
  EXPECT_TRUE(
      same_elements(out.fetched(), std::vector(out.fetched().size(), guarded<__half>::pattern())));
}

}  // namespace
