// Checks that a launcher makes on its arrays before it queues anything.
#pragma once

#include <cstdint>

#include <warpline/host/error.cuh>

WARPLINE_BEGIN

/// The addresses that a checked argument covers, from `begin` up to `end`, and its `name` for
/// messages. `require_apart` takes it.
struct byte_span {
  const char* name;
  ::std::uintptr_t begin;
  ::std::uintptr_t end;
};

/// Throws `error` unless `data` can be `count` elements. An empty array may be null.
template <class T>
byte_span require_array(const char* name, const T* data, int64_t count) {
  warpline::require(count >= 0 && count <= (int64_t{1} << 48), name, " has ", count,
                    " elements; it must have 0 to 2^48");
  warpline::require(data != nullptr || count == 0, name, " is null, but has ", count, " elements");
  const auto begin = reinterpret_cast<::std::uintptr_t>(data);
  warpline::require(begin % alignof(T) == 0, name, " is not aligned to its element type's ",
                    alignof(T), " bytes");
  return {name, begin, begin + (static_cast<size_t>(count) * sizeof(T))};
}

/// `require_array` for a matrix whose rows start `pitch` elements apart.
template <class T>
byte_span require_matrix(const char* name, const T* data, int64_t rows, int64_t columns,
                         int64_t pitch) {
  warpline::require(rows >= 0 && columns >= 0, name, " has ", rows, " rows and ", columns,
                    " columns; neither may be negative");
  warpline::require(pitch >= columns, name, " has a pitch of ", pitch,
                    " elements, less than a row of ", columns);
  if (rows == 0 || columns == 0) return warpline::require_array(name, data, 0);
  warpline::require(rows <= (int64_t{1} << 48) / pitch, name, " has ", rows, " rows of pitch ",
                    pitch, "; it must span at most 2^48 elements");
  return warpline::require_array(name, data, ((rows - 1) * pitch) + columns);
}

/// `require_array` for scratch memory of `bytes`, which must be `needed` or more and 16-byte
/// aligned.
inline byte_span require_scratch(const void* data, size_t bytes, size_t needed) {
  warpline::require(bytes >= needed, "scratch has ", bytes, " bytes, but ", needed, " are needed");
  warpline::require(needed == 0 || reinterpret_cast<::std::uintptr_t>(data) % 16 == 0,
                    "scratch must be aligned to 16 bytes");
  return warpline::require_array("scratch", static_cast<const char*>(data),
                                 static_cast<int64_t>(needed));
}

/// Throws `error` if any two of the arguments overlap.
template <class... Others>
void require_apart(const byte_span& first, const Others&... others) {
  for (const byte_span& other : {others...}) {
    warpline::require(
        detail::larger(first.begin, other.begin) >= detail::smaller(first.end, other.end),
        first.name, " and ", other.name, " overlap; they must not");
  }
  if constexpr (sizeof...(Others) > 1) warpline::require_apart(others...);
}

WARPLINE_END
