// Ways to pin a declaration without instantiating its body.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace pins {

template <class A, class B>
constexpr bool same = std::is_same_v<A, B>;

template <class Signature>
std::true_type has_signature(Signature*);

template <class T, size_t Offset>
struct field {
  using type = T;
  static constexpr size_t offset = Offset;
};

/// Whether each field directly follows the one before, and braces take them in that order.
template <class Struct, class... Field>
constexpr bool lie_in_order() {
  static_assert(same<decltype(Struct{std::declval<typename Field::type>()...}), Struct>);
  size_t end = 0;
  const auto is_next = [&end](size_t offset, size_t size, size_t alignment) {
    const bool next = offset >= end && offset < end + alignment;
    end = offset + size;
    return next;
  };
  return (is_next(Field::offset, sizeof(typename Field::type), alignof(typename Field::type)) &&
          ...);
}

/// Whether the aggregate `Struct` starts with these `FIELD`s. More may be added at its end.
template <class Struct, class... Find>
constexpr bool starts_with(Find...) {
  return pins::lie_in_order<Struct, std::invoke_result_t<Find, Struct*>...>();
}

}  // namespace pins

/// An argument of `starts_with`: the field `name`, whose type follows.
#define FIELD(name, ...)                                           \
  [](auto* object) {                                               \
    using owner = std::remove_pointer_t<decltype(object)>;         \
    static_assert(pins::same<decltype(owner::name), __VA_ARGS__>); \
    return pins::field<__VA_ARGS__, offsetof(owner, name)>{};      \
  }

/// Compiles only if the function, or one of its overloads, has exactly the type `signature`.
#define SIGNATURE(signature, ...) \
  static_assert(decltype(pins::has_signature<signature>(__VA_ARGS__))::value)
