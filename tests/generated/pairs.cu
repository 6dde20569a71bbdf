// Every ordered pair of primitives back to back, and seeded longer sequences of them.
//
// A program comes from its seed alone. WARPLINE_SEED=N runs the one that a failure names, often.
#include "generated/interpreter.cuh"
#include "generated/model.cuh"
#include "generated/sanitizers.cuh"

namespace {

using Pairs = gpu_test;
using steps::group;
using steps::op;
using steps::program;
using steps::step;

/// Every primitive over every group that takes it, inside a role and outside.
const std::vector<step>& vocabulary() {
  static const std::vector<step> all = [] {
    std::vector<step> found;
    for (int what = 0; what <= static_cast<int>(op::queue); ++what) {
      for (int who = 0; who <= static_cast<int>(group::grid); ++who) {
        for (const bool in_role : {false, true}) {
          const step s{static_cast<op>(what), static_cast<group>(who), in_role, 0};
          if (steps::is_valid(s)) found.push_back(s);
        }
      }
    }
    return found;
  }();
  return all;
}

uint64_t pair_count() { return uint64_t{vocabulary().size()} * vocabulary().size(); }

/// Seeds below `pair_count()` are the pairs. Of the others, the odd ones may have wide steps.
program program_of(uint64_t seed) {
  const auto& words = vocabulary();
  std::minstd_rand engine(mix(static_cast<unsigned>(seed)));
  program p{};
  if (seed < pair_count()) {
    p = {2, {words[seed / words.size()], words[seed % words.size()]}};
  } else {
    const int size = 3 + static_cast<int>(engine() % (program::capacity - 2));
    while (p.size < size) {
      const step s = words[engine() % words.size()];
      // Most steps stay on their side of a role, which makes long runs.
      const bool crosses = p.size > 0 && s.in_role != p.at[p.size - 1].in_role;
      if ((steps::is_wide(s) && seed % 2 == 0) || (crosses && engine() % 4 != 0)) continue;
      p.at[p.size++] = s;
      if (steps::misleads_sanitizer(p)) --p.size;
    }
  }
  for (int i = 0; i < p.size; ++i) p.at[i].salt = mix(static_cast<unsigned>(engine()));
  return p;
}

template <class Test>
bool has_step(const program& p, Test test) {
  return std::any_of(p.at, p.at + p.size, test);
}

__global__ void describe(steps::paged_words* pages, const unsigned* words, int64_t count) {
  pages->set(words, count / 4, 4, 4);
}

/// Narrow programs run side by side, a block each. Wide ones run one after another on a small grid.
void expect_programs(const std::vector<uint64_t>& seeds, bool wide, unsigned cluster_blocks) {
  if (seeds.empty()) return;
  std::vector<program> programs(seeds.size());
  std::transform(seeds.begin(), seeds.end(), programs.begin(), program_of);
  const steps::grid_shape shape =
      wide ? steps::grid_shape{4, cluster_blocks} : steps::grid_shape{1, 1};
  const size_t grid = wide ? shape.blocks : programs.size();
  const size_t each = size_t{shape.blocks} * steps::threads;

  const wl::buffer<program> listed(programs);
  const wl::buffer<unsigned> digests(programs.size() * each);
  const wl::buffer<unsigned> words(grid * steps::words_per_block);
  const wl::workspace<steps::grid_memory> shared;
  const wl::workspace<wl::grid_scratch<affine>> scratch;
  auto how = wl::config().grid(grid).block(steps::threads).shared<steps::block_memory>();
  if (wide) how.cluster(shape.cluster_blocks).cooperative();
  const auto count = static_cast<int64_t>(words.size());
  const wl::buffer<steps::paged_words> pages(1);
  run(blocks(1, 1), describe, pages.data(), words.data(), count);
  run(how, steps::interpret, wl::make_source<steps::tile>(words.data(), count),
      wl::make_sink<steps::tile>(words.data(), count),
      steps::arguments{listed.data(), wide ? static_cast<int>(programs.size()) : 0, digests.data(),
                       words.data(), pages.data(), shared.get(), scratch.get()});

  const auto got = digests.to_host();
  const steps::model reference(shape);
  int failures = 0;
  for (size_t i = 0; i < programs.size(); ++i) {
    const auto want = reference.digests(programs[i]);
    const auto wrong =
        std::mismatch(want.begin(), want.end(), got.begin() + static_cast<int64_t>(i * each)).first;
    if (wrong != want.end() && ++failures <= 8) {
      ADD_FAILURE() << "thread " << wrong - want.begin() << " is wrong after " << programs[i]
                    << "\n  replay it with WARPLINE_SEED=" << seeds[i];
    }
  }
  EXPECT_EQ(failures, 0) << "of " << programs.size() << " programs";
}

/// Runs the programs from seed `first` up to `last` that are `wide`, or those that are not.
void expect_seeds(uint64_t first, uint64_t last, bool wide) {
  std::vector<uint64_t> seeds;
  if (const char* given = std::getenv("WARPLINE_SEED")) {
    const uint64_t seed = std::stoull(given);
    if (seed < first || seed >= last || has_step(program_of(seed), steps::is_wide) != wide)
      GTEST_SKIP() << "WARPLINE_SEED names a program of another test";
    seeds.assign(2000, seed);
  } else {
    for (uint64_t seed = first; seed < last; ++seed) {
      const program p = program_of(seed);
      const bool drawn = mix(static_cast<unsigned>(seed)) % 128 == 0 || seeds.size() < 4;
      const bool sampled = !light() || (drawn && !steps::misleads_sanitizer(p));
      if (sampled && has_step(p, steps::is_wide) == wide) seeds.push_back(seed);
    }
    ASSERT_FALSE(seeds.empty());
  }
  testing::Test::RecordProperty("programs", static_cast<int>(seeds.size()));
  // CUDA's own sync of a tile wider than a warp fails in a cluster; see docs/clusters.md.
  const auto alone = std::partition(seeds.begin(), seeds.end(), [&](uint64_t seed) {
    return wide && compiled_arch() >= 90 &&
           !has_step(program_of(seed), [](step s) { return s.who == group::tile64; });
  });
  if (wide && runs_under("racecheck")) {  // One program's teams would mislead it in the next.
    for (auto seed = seeds.begin(); seed != seeds.end(); ++seed)
      expect_programs({*seed}, wide, seed < alone ? 2 : 1);
    return;
  }
  expect_programs({seeds.begin(), alone}, wide, 2);
  expect_programs({alone, seeds.end()}, wide, 1);
}

TEST_F(Pairs, EveryOrderedPairWithinABlock) { expect_seeds(0, pair_count(), false); }
TEST_F(Pairs, EveryOrderedPairAcrossBlocks) { expect_seeds(0, pair_count(), true); }
TEST_F(Pairs, LongerSequencesWithinABlock) {
  expect_seeds(pair_count(), pair_count() + 8000, false);
}
TEST_F(Pairs, LongerSequencesAcrossBlocks) {
  expect_seeds(pair_count(), pair_count() + 2000, true);
}

}  // namespace
