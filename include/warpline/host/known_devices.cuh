// The facts of GPUs that are not at hand.
#pragma once

#include <cctype>
#include <vector>

#include <warpline/host/device.cuh>

WARPLINE_BEGIN
namespace detail {

inline ::std::vector<device_facts> known_devices() {
  constexpr size_t kib = 1024;
  constexpr size_t mib = 1024 * kib;
  const auto chip = [&](const char* name, int arch, int threads, int blocks, size_t shared_kib) {
    device_facts f;
    f.name = name;
    f.arch = arch;
    f.sms = 1;
    f.threads_per_sm = threads;
    f.blocks_per_sm = blocks;
    f.shared_per_sm = shared_kib * kib;
    f.shared_reserved = arch >= 80 ? kib : 0;
    f.shared_per_block = f.shared_per_sm - f.shared_reserved;
    f.greatest_priority = -5;
    return f;
  };
  const auto card = [&](device_facts f, const char* name, int sms, size_t l2, size_t set_aside) {
    f.name = name;
    f.sms = sms;
    f.l2 = l2;
    f.max_set_aside = set_aside;
    f.max_window = 128 * mib;
    return f;
  };
  const device_facts ampere = chip("sm_80", 80, 2048, 32, 164);
  const device_facts hopper = chip("sm_90", 90, 2048, 32, 228);
  const auto slice = [&](const char* name, int sms, size_t eighths) {
    device_facts f = card(ampere, name, sms, eighths * 5 * mib, 0);
    f.mig = true;
    return f;
  };
  return {chip("sm_75", 75, 1024, 16, 64),
          ampere,
          chip("sm_86", 86, 1536, 16, 100),
          chip("sm_89", 89, 1536, 24, 100),
          hopper,
          chip("sm_100", 100, 2048, 32, 228),
          chip("sm_120", 120, 1536, 24, 100),
          card(ampere, "A100", 108, 40 * mib, 30 * mib),
          card(hopper, "H100", 132, 50 * mib, 32'768'000),
          card(hopper, "H200", 132, 60 * mib, 39'321'600),  // Assumed: the H100's 62.5%.
          slice("A100 1g", 14, 1),
          slice("A100 2g", 28, 2),
          slice("A100 3g", 42, 4),
          slice("A100 4g", 56, 4),
          slice("A100 7g", 98, 8)};
}

/// In lower case, without a MIG slice's memory size or an architecture's `a` or `f`.
inline ::std::string plain_gpu_name(::std::string name) {
  for (char& c : name) c = static_cast<char>(::std::tolower(static_cast<unsigned char>(c)));
  if (name.rfind("sm_", 0) == 0 && (name.back() == 'a' || name.back() == 'f')) name.pop_back();
  if (const size_t dot = name.find("g."); dot != ::std::string::npos) name.resize(dot + 1);
  return name;
}

}  // namespace detail

/// The facts of "A100", "H100" or "H200" (SXM), a MIG slice such as "A100 3g" or "A100 3g.20gb", or
/// one SM of an architecture such as "sm_86" or "sm_90a", in either case. An unknown name is
/// refused with the list of known ones.
inline device_facts facts(const ::std::string& name) {
  ::std::string names;
  for (const device_facts& known : detail::known_devices()) {
    if (detail::plain_gpu_name(known.name) == detail::plain_gpu_name(name)) return known;
    names += (names.empty() ? "" : ", ") + known.name;
  }
  detail::raise(cudaErrorInvalidValue,
                detail::text("no GPU is known as \"", name, "\"; choose one of ", names));
}

WARPLINE_END
