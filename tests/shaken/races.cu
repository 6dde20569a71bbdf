// Built twice. Shaken, every race must show within 100 launches. Both builds print how often it
// did, and in both the mended kernel is never wrong.
#include "shaken/races.cuh"

namespace {

using kernel = void (*)(races::arguments);

struct race {
  const char* name;
  kernel racy;
  kernel mended;

  friend std::ostream& operator<<(std::ostream& out, const race& r) { return out << r.name; }
};

constexpr int launches = 100;

int failures_of(kernel code) {
  std::vector<unsigned> numbers(size_t{races::threads} * races::rounds);
  std::iota(numbers.begin(), numbers.end(), 0);
  const wl::buffer<unsigned> in(numbers);
  const wl::buffer<races::state> states(launches);
  const auto source = wl::make_source<races::tile>(in.data(), static_cast<int64_t>(in.size()));
  for (int i = 0; i < launches; ++i)
    wl::launch(blocks(races::grid, races::threads).cooperative(), code,
               races::arguments{source, in.data(), states.data() + i});
  const auto ended = states.to_host();
  return static_cast<int>(
      std::count_if(ended.begin(), ended.end(), [](const auto& s) { return s.wrong != 0; }));
}

class Race : public gpu_test, public testing::WithParamInterface<race> {};

TEST_P(Race, ShowsWhenShakenAndNeverWhenMended) {
  EXPECT_EQ(failures_of(GetParam().mended), 0);
  const int failures = failures_of(GetParam().racy);
  std::cout << GetParam().name << ": " << failures << " of " << launches << " launches wrong\n";
#ifdef WARPLINE_SHAKEN
  EXPECT_GT(failures, 0);
#endif
}

#define RACE(name) (race{#name, races::name<true>, races::name<false>})

INSTANTIATE_TEST_SUITE_P(
    Users, Race,
    testing::Values(RACE(reads_a_stage_after_its_release), RACE(looks_back_at_the_last_tile),
                    RACE(lacks_a_team_sync), RACE(publishes_for_the_block_alone),
                    RACE(refills_a_buffer_that_is_being_read), RACE(arrives_before_it_has_read),
                    RACE(passes_the_turn_before_it_writes), RACE(unlocks_before_it_writes),
                    RACE(lacks_a_second_grid_barrier), RACE(writes_a_payload_after_the_commit)),
    [](const auto& info) { return std::string(info.param.name); });

}  // namespace
