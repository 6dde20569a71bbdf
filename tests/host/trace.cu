// What the host makes of a trace's events. They are made up here, so no GPU is needed.
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>

#include <warpline/host/tracer.cuh>

namespace wl = warpline;

namespace {

using wl::detail::event;

constexpr uint64_t file_text = 0x7000;
constexpr uint64_t name_text = 0x7100;
constexpr uint64_t unwritten = 0xdeadbeefdeadbeef;
constexpr unsigned ring_at = 0x2000400;  // In block 2 of a cluster.
constexpr unsigned stages = 4;

/// Writes a track as a warp would. The clock makes two cycles a nanosecond.
class warp {
 public:
  explicit warp(unsigned number, uint64_t clock = 1000) : clock_(clock) { track.warp = number; }

  warp& open(unsigned sm = 0, uint64_t skew_ns = 0) {
    skew_ns_ = skew_ns;
    return add(event::opened, static_cast<int>(sm), (clock_ / 2) + skew_ns_, clock_);
  }
  warp& role(unsigned index, unsigned team, bool produces, uint64_t call = 1, bool leads = true) {
    return add(event::role_began, 0, call,
               wl::detail::role_facts{index, team, produces, leads}.packed());
  }
  warp& span() { return add(event::span_began, 9, file_text, name_text); }
  warp& loop() { return add(event::loop_began, 8, file_text, 0); }
  warp& ring(event kind, unsigned address) { return add(kind, stages, unwritten, address); }
  warp& mark(event kind, unsigned address = 0) {
    return add(kind, static_cast<int>(address), unwritten, unwritten);
  }
  warp& work(uint64_t cycles) {
    clock_ += cycles;
    return *this;
  }
  warp& wait(event kind, uint64_t cycles, unsigned object = 0, int line = 7) {
    const auto since = static_cast<unsigned>(clock_);
    return work(cycles).add(kind, line, kind == event::waited_for_products ? unwritten : file_text,
                            wl::detail::halves(object, since));
  }
  warp& end() { return add(event::ended, 0, unwritten, unwritten); }
  warp& close() { return end().add(event::closed, 0, (clock_ / 2) + skew_ns_, clock_); }

  wl::detail::raw_track track;

 private:
  warp& add(event kind, int line, uint64_t text, uint64_t object) {
    track.events.push_back(
        {wl::detail::stamp_of(kind, line, static_cast<unsigned>(clock_)), object, text});
    return *this;
  }

  uint64_t clock_;
  uint64_t skew_ns_ = 0;
};

unsigned full(unsigned step, unsigned ring = ring_at) { return ring + (16 * (step % stages)); }
unsigned empty(unsigned step, unsigned ring = ring_at) { return full(step, ring) + (16 * stages); }

/// Ten steps of 1,000 cycles, of which `idle` are a wait.
warp producer(unsigned idle, uint64_t clock = 1000) {
  warp w(8, clock);
  w.open().role(0, 0, true).ring(event::fills_ring, ring_at);
  for (unsigned i = 0; i < 10; ++i)
    w.wait(event::waited_for_empty, idle, empty(i), 11)
        .work(1000 - idle)
        .mark(event::stage_let_go, full(i));
  return w.mark(event::returned).close();
}

warp consumer(unsigned idle, unsigned team = 0, unsigned for_turn = 0, uint64_t clock = 1000) {
  warp w(4 * team, clock);
  w.open().role(1, team, false).ring(event::reads_ring, ring_at);
  for (unsigned i = 0; i < 10; ++i) {
    w.wait(event::waited_for_full, idle, full(i), 22);
    if (for_turn > 0) w.wait(event::waited_for_turn, for_turn, 64, 23);
    w.work(1000 - idle - for_turn).mark(event::turn_passed, 64).mark(event::stage_let_go, empty(i));
  }
  return w.mark(event::returned).close();
}

wl::trace trace_of(const std::vector<warp>& warps, const std::string& name = "softmax",
                   int64_t dropped = 0) {
  wl::detail::raw_trace raw;
  for (const warp& w : warps) raw.tracks.push_back(w.track);
  raw.texts = {{file_text, "/src/kernel.cuh"}, {name_text, name}};
  raw.dropped = dropped;
  raw.nominal_cycles_per_ns = 2;
  return wl::detail::trace_access::from(raw);
}

int occurrences(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST(TraceTable, GivesEachRoleItsSharesAndLines) {
  const wl::trace t = trace_of({consumer(410), consumer(410, 1), producer(550)});
  EXPECT_EQ(t.table(),
            "producer: 5.0 us, busy 45%\n"
            "   45.0%           working\n"
            "   55.0%      10x  waiting for free stages of ring 0 at kernel.cuh:11\n"
            "    0.0%       1x  waiting for the others to end\n"
            "consumer: 5.0 us, busy 59% 59%\n"
            "   59.0%           working\n"
            "   41.0%      20x  waiting for loads of ring 0 at kernel.cuh:22\n"
            "    0.0%       2x  waiting for the others to end\n");
  EXPECT_EQ(t.verdict(),
            "the consumer waits 41% of the time for loads, and the producer 55% for free stages: "
            "add stages");
  EXPECT_EQ(t.limit(), wl::bottleneck::stages);
  EXPECT_EQ(t.dropped(), 0);
}

TEST(TraceTable, TheClockMayWrapAnywhere) {
  const wl::trace plain = trace_of({consumer(410), producer(550)});
  for (const uint64_t before : {0, 1, 200, 410, 700, 5000, 10'000}) {
    const uint64_t clock = (uint64_t{3} << 32) - before;
    const wl::trace wrapped = trace_of({consumer(410, 0, 0, clock), producer(550, clock)});
    EXPECT_EQ(wrapped.table(), plain.table()) << before;
    EXPECT_EQ(wrapped.json(), plain.json()) << before;
  }
}

TEST(TraceTable, ARoleMayOutlastTheClock) {
  warp w(0);
  w.open().span();
  for (int i = 0; i < 6; ++i) w.work(1'000'000'000).wait(event::waited_for_stores, 1'000'000'000);
  const wl::role_times role = trace_of({w.close()}).roles().at(0);
  EXPECT_DOUBLE_EQ(role.seconds, 6);
  EXPECT_DOUBLE_EQ(role.working, 0.5);
}

TEST(TraceTable, ATrackMayBeCutAtAnyEvent) {
  const warp whole = consumer(400);
  for (size_t kept = 1; kept < whole.track.events.size(); ++kept) {
    warp cut = whole;
    cut.track.events.resize(kept);
    const wl::trace t = trace_of({cut}, "", 77);
    EXPECT_EQ(t.events(), static_cast<int64_t>(kept));
    EXPECT_EQ(t.dropped(), 77);
    EXPECT_EQ(occurrences(t.table(), "77 of " + std::to_string(77 + kept) + " events were dropped"),
              1);
    EXPECT_EQ(occurrences(t.verdict(), "77 events were dropped"), 1);
    EXPECT_EQ(occurrences(t.json(), R"("ph":"b")"), occurrences(t.json(), R"("ph":"e")"));
    // After whole steps, the share is that of the whole track.
    if (kept > 3 && kept % 3 == 0) {
      EXPECT_DOUBLE_EQ(t.roles().at(0).working, 0.6) << kept;
    }
  }
}

TEST(TraceTable, RingsAreNumberedByAddress) {
  constexpr unsigned later = ring_at + 0x1000;
  warp w(0);
  w.open().role(1, 0, false).ring(event::reads_ring, later).ring(event::reads_ring, ring_at);
  w.wait(event::waited_for_full, 700, full(3, later)).wait(event::waited_for_full, 300, full(0));
  const wl::trace t = trace_of({w.close(), producer(900)});
  const auto& waits = t.roles().at(1).waits;
  ASSERT_EQ(waits.size(), 2);
  EXPECT_EQ(waits[0].ring, 1);
  EXPECT_DOUBLE_EQ(waits[0].share, 0.7);
  EXPECT_EQ(waits[1].ring, 0);
}

TEST(TraceTable, AWaitForAProductNamesThatProduct) {
  warp w(0);
  w.open().span().wait(event::issued_product, 10, 1, 31).wait(event::issued_product, 10, 1, 32);
  w.wait(event::waited_for_products, 490, 1).work(200).wait(event::waited_for_products, 290, 0);
  const wl::trace t = trace_of({w.close()});
  const wl::role_times& role = t.roles().at(0);
  ASSERT_EQ(role.waits.size(), 2);
  EXPECT_EQ(role.waits[0].line, 31);
  EXPECT_DOUBLE_EQ(role.waits[0].share, 0.5);
  EXPECT_EQ(role.waits[1].line, 32);
  EXPECT_DOUBLE_EQ(role.waits[1].share, 0.3);
  EXPECT_DOUBLE_EQ(role.busy.at(0), 1);
  EXPECT_EQ(occurrences(t.json(), R"(: product")"), 4);
}

TEST(TraceTable, ARoleInsideASpanIsBoth) {
  std::vector<warp> warps{warp(0), warp(1)};
  for (warp& w : warps) {
    w.open().span().work(1000).role(1, 0, false, 1, w.track.warp == 0);
    w.wait(event::waited_for_turn, 500).work(250).mark(event::returned).work(250).end().close();
  }
  const wl::trace t = trace_of(warps);
  ASSERT_EQ(t.roles().size(), 2);
  EXPECT_EQ(t.roles()[0].name, "softmax");
  EXPECT_EQ(t.roles()[0].busy, (std::vector<double>{0.625, 0.625}));
  EXPECT_EQ(t.roles()[1].busy, std::vector<double>{0.25});
  EXPECT_EQ(t.verdict().find("in run 1, the consumer waits 50%"), 0) << t.verdict();
}

TEST(TraceVerdict, NamesEachLimit) {
  using wl::bottleneck;
  EXPECT_EQ(trace_of({consumer(700), producer(20)}).limit(), bottleneck::producer);
  EXPECT_EQ(trace_of({consumer(20), producer(700)}).limit(), bottleneck::consumer);
  EXPECT_EQ(trace_of({consumer(50), producer(50)}).limit(), bottleneck::none);
  EXPECT_EQ(trace_of({consumer(20, 0, 480), consumer(20, 1, 480), producer(900)}).limit(),
            bottleneck::turns);
  EXPECT_EQ(
      trace_of({consumer(600), consumer(20, 1), producer(900)}).verdict(),
      "team 1 of the consumer is busy 98% of the time, and team 0 only 40%: share the work evenly");

  warp early(8);
  early.open().role(0, 0, true).ring(event::fills_ring, ring_at);
  early.work(500).mark(event::returned).work(9500);
  EXPECT_EQ(trace_of({consumer(600), early.close()}).limit(), bottleneck::short_run);

  EXPECT_EQ(trace_of({}).limit(), bottleneck::unknown);
  EXPECT_EQ(trace_of({warp(0).open().span().work(9).close()}).limit(), bottleneck::unknown);
}

TEST(TraceVerdict, JudgesAMultistageLoop) {
  const auto loop = [](unsigned for_loads, unsigned for_group) {
    warp w(0);
    w.open()
        .loop()
        .wait(event::waited_for_loop_stage, for_loads, 2)
        .wait(event::waited_for_group, for_group);
    return trace_of(
        {w.work(1000 - for_loads - for_group).mark(event::loop_stage_let_go, 2).close()});
  };
  EXPECT_EQ(loop(600, 50).verdict(), "the loop waits 60% of the time for loads: add stages");
  EXPECT_EQ(loop(50, 600).limit(), wl::bottleneck::teams);
  EXPECT_EQ(loop(50, 50).limit(), wl::bottleneck::consumer);
}

TEST(TraceFile, HeldStagesOverlapAndTheRestNests) {
  warp w(0);
  w.open(5).role(1, 0, false).ring(event::reads_ring, ring_at).span();
  w.wait(event::waited_for_full, 200, full(0)).wait(event::waited_for_full, 200, full(1));
  w.end()
      .work(200)
      .mark(event::stage_let_go, empty(0))
      .work(200)
      .mark(event::stage_let_go, empty(1));
  const std::string ids = R"(","pid":1000000,"tid":1,)";
  const std::string held =
      R"(","name":"consumer, team 0: stage of ring 0)" + ids + R"("cat":"hold",)";
  const std::string wait =
      R"({"ph":"X","name":"wait for loads of ring 0)" + ids + R"("cat":"wait",)";
  const std::string json = trace_of({w.close()}).json();
  size_t at = 0;
  for (const std::string& line :
       {R"({"ph":"M","name":"thread_name)" + ids + R"("args":{"name":"consumer, team 0"}},)",
        R"({"ph":"X","name":"consumer)" + ids +
            R"("cat":"role","ts":0.000,"dur":0.400,"args":{"sm":5}},)",
        R"({"ph":"X","name":"softmax)" + ids + R"("cat":"span","ts":0.000,"dur":0.200,)",
        wait + R"("ts":0.000,"dur":0.100,"args":{"at":"kernel.cuh:7","stage":0}},)",
        R"({"ph":"b)" + held + R"("id2":{"local":"1"},"ts":0.100,)",
        R"({"ph":"e)" + held + R"("id2":{"local":"1"},"ts":0.300},)",
        wait + R"("ts":0.100,"dur":0.100,)",
        R"({"ph":"b)" + held + R"("id2":{"local":"2"},"ts":0.200,)",
        R"({"ph":"e)" + held + R"("id2":{"local":"2"},"ts":0.400})" + "\n]}\n"}) {
    at = json.find(line, at);
    ASSERT_NE(at, std::string::npos) << line << " is missing or out of order in\n" << json;
  }
}

TEST(TraceFile, TheGlobalTimerPlacesLaunchesAndTheClockPlacesWarps) {
  warp first(0);
  first.open().span().work(1000).close();
  warp beside(1, 1200);
  beside.open(0, 900).span().work(400).close();              // The timer has just stepped.
  first.work(10).open(7, 50'000).span().work(1000).close();  // Another SM, whose clock differs.
  const std::string json = trace_of({first, beside}).json();
  EXPECT_EQ(occurrences(json, R"("ts":0.100,"dur":0.200)"), 1) << json;
  EXPECT_EQ(occurrences(json, R"("ts":50.505,"dur":0.500)"), 1) << json;
}

TEST(TraceFile, NamesStayText) {
  warp w(0);
  w.open().role(1, 0, false).span().work(10).end().close();
  const wl::trace t = trace_of({w}, "\"a\\b\"\n\x01</script>&\xc3\xa9\xff\xed\xa0\x80\xe2\x82");
  EXPECT_EQ(occurrences(t.json(), R"("name":"\"a\\b\"\u000a\u0001\u003c/script\u003e\u0026)"
                                  "\xc3\xa9"
                                  R"(\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd",)"),
            1)
      << t.json();
  EXPECT_EQ(occurrences(t.json(), "<"), 0);
  EXPECT_EQ(occurrences(t.table(), R"(\x0a\x01</script>)"), 1);
  EXPECT_EQ(occurrences(t.table(), "\n"), 3);
}

template <class Call>
std::string refusal_of(Call call) try {
  call();
  return "nothing was thrown";
} catch (const wl::error& e) {
  return e.what();
}

TEST(TraceFile, IsSavedOrTheCauseIsNamed) {
  const wl::trace t = trace_of({consumer(410), producer(550)});
  const std::string path = testing::TempDir() + "warpline_saved_trace.json";
  t.save(path);
  std::ifstream saved(path);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(saved), {}), t.json());
  EXPECT_EQ(
      occurrences(refusal_of([&] { t.save(path + "/below.json"); }), "below.json: Not a directory"),
      1);
  EXPECT_EQ(std::remove(path.c_str()), 0);
}

TEST(Tracer, RefusesOptionsOutOfRange) {
  const auto refusal = [](wl::trace_options options) {
    return refusal_of([&] { const wl::tracer tracer(options); });
  };
  EXPECT_EQ(occurrences(refusal({-1, 1, 1}), "first_block is -1"), 1);
  EXPECT_EQ(occurrences(refusal({0, 0, 1}), "blocks is 0"), 1);
  EXPECT_EQ(occurrences(refusal({0, 1, -5}), "events_per_warp is -5"), 1);
  EXPECT_EQ(occurrences(refusal({0, 1 << 20, 1 << 20}), "at most 16777216"), 1);
}

#ifndef WARPLINE_TRACED
TEST(Tracer, SaysSoInAnOrdinaryBuild) {
  wl::tracer tracer;
  tracer.clear();
  const wl::trace t = tracer.read();
  EXPECT_TRUE(t.roles().empty());
  EXPECT_EQ(t.verdict(), "nothing was recorded: build with WARPLINE_TRACED");
}
#endif

}  // namespace
