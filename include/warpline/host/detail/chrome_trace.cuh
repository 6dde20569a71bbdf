// A timeline in Chrome's Trace Event Format, which Perfetto opens.
#pragma once

#include <warpline/host/detail/trace_table.cuh>

WARPLINE_BEGIN
namespace detail {

/// The bytes of the well-formed UTF-8 sequence of two or more that starts at `at`, or 0.
inline size_t utf8_length(const ::std::string& text, size_t at) {
  const auto byte = [&](size_t i) -> unsigned {
    return at + i < text.size() ? static_cast<unsigned char>(text[at + i]) : 0;
  };
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  unsigned code = byte(0) & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    code = (code << 6) | (byte(i) & 0x3f);
  }
  const bool overlong = code < (length == 2 ? 0x80U : length == 3 ? 0x800U : 0x10000U);
  return overlong || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

/// A JSON string that is also safe inside an HTML script. Bytes that are not UTF-8 become U+FFFD.
inline ::std::string json_string(const ::std::string& text) {
  constexpr const char* digits = "0123456789abcdef";
  ::std::string out = "\"";
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else if (byte < 0x20 || byte == 0x7f || c == '<' || c == '>' || c == '&') {
      out += {'\\', 'u', '0', '0', digits[byte / 16], digits[byte % 16]};
    } else if (byte < 0x80) {
      out += c;
    } else if (const size_t length = detail::utf8_length(text, at); length > 0) {
      out.append(text, at, length);
      at += length - 1;
    } else {
      out += "\\ufffd";
    }
  }
  return out + '"';
}

/// A block is a process, and a team a thread. Waits and spans nest on the team's track. Several
/// stages and products may be held at once, so what a team holds are asynchronous slices.
class chrome_trace {
 public:
  static ::std::string of(const timeline& all, const ::std::string& verdict) {
    chrome_trace file(all);
    for (const stint& one : all.stints) file.add_stint(one);
    return R"({"displayTimeUnit":"ns","otherData":{"verdict":)" + detail::json_string(verdict) +
           R"(,"dropped_events":)" + ::std::to_string(all.dropped) + R"(},"traceEvents":[)" +
           file.events_ + "\n]}\n";
  }

 private:
  explicit chrome_trace(const timeline& all) : all_(all) {}

  void add(const char* phase, const ::std::string& name, const ::std::string& rest) {
    events_ += events_.empty() ? "\n" : ",\n";
    events_ += R"({"ph":")" + (phase + (R"(","name":)" + detail::json_string(name))) + ids_ + rest;
    events_ += '}';
  }

  void add_stint(const stint& one) {
    const timeline_role& role = all_.roles[one.role];
    const visit& during = all_.visits[one.visit];
    const ::std::string title = detail::title_of(all_, role);
    const ::std::string team =
        (all_.roles.back().run > 0 ? "run " + ::std::to_string(role.run) + ", " : "") + title +
        (role.kind == event::role_began ? ", team " : ", warp ") + ::std::to_string(one.team);

    // Viewers take a process or a thread 0 for the system's, and want threads numbered apart.
    const auto [thread, is_new] =
        threads_.insert({{during.block, (one.role * max_warps) + one.team}, threads_.size() + 1});
    constexpr size_t first_process = 1'000'000;
    ids_ = R"(,"pid":)" + ::std::to_string(first_process + during.block) + R"(,"tid":)" +
           ::std::to_string(thread->second);
    if (is_new) {
      add("M", "process_name",
          R"(,"args":{"name":"block )" + ::std::to_string(during.block) + "\"}");
      add("M", "thread_name", R"(,"args":{"name":)" + detail::json_string(team) + '}');
    }

    // Both ends are rounded alike, so that slices still nest.
    const auto ns = [&](int64_t clock) { return ::std::llround(all_.ns_of(during, clock)); };
    const auto at = [&](int64_t clock) { return R"(,"ts":)" + detail::decimal(ns(clock), 3); };
    const auto lasting = [&](int64_t begin, int64_t end) {
      return at(begin) + R"(,"dur":)" + detail::decimal(ns(end) - ns(begin), 3);
    };
    add("X", title,
        R"(,"cat":"role")" + lasting(one.begin, one.end) + R"(,"args":{"sm":)" +
            ::std::to_string(during.sm) + '}');

    // Slices were stored as they ended. Of two that begin together, the outer one must come first.
    ::std::multimap<int64_t, const slice*> in_order;
    for (auto s = one.slices.rbegin(); s != one.slices.rend(); ++s)
      in_order.insert({s->begin, &*s});
    for (const auto& entry : in_order) {
      const slice& s = *entry.second;
      const ::std::string details =
          R"(,"args":{"at":)" +
          detail::json_string(detail::source_line(all_.texts[s.file], s.line)) +
          (s.stage < 0 ? "" : R"(,"stage":)" + ::std::to_string(s.stage)) + '}';
      if (s.kind == slice_kind::wait) {
        add("X", "wait for " + detail::words_for(s.what, s.ring),
            R"(,"cat":"wait")" + lasting(s.begin, s.end) + details);
      } else if (s.kind == slice_kind::span) {
        add("X", all_.texts[s.name], R"(,"cat":"span")" + lasting(s.begin, s.end) + details);
      } else {
        const ::std::string name = team + ": " + held_in(s);
        const ::std::string id =
            R"(,"cat":"hold","id2":{"local":")" + ::std::to_string(++holds_) + "\"}";
        add("b", name, (id + at(s.begin)).append(details));
        add("e", name, id + at(s.end));
      }
    }
  }

  static ::std::string held_in(const slice& s) {
    if (s.kind == slice_kind::turn) return "turn";
    if (s.kind == slice_kind::product) return "product";
    return s.ring < 0 ? "stage" : "stage of ring " + ::std::to_string(s.ring);
  }

  const timeline& all_;
  ::std::map<::std::pair<unsigned, size_t>, size_t> threads_;  // By block, and role and team.
  ::std::string events_;
  ::std::string ids_;
  int64_t holds_ = 0;
};

}  // namespace detail
WARPLINE_END
