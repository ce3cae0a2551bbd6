// Holds a custom kernel's parameters to its Arguments. It includes nothing, since NVRTC has no
// standard headers.
#pragma once

namespace hone_custom {

template <class Parameter>
constexpr bool kIsPointer = false;
template <class Element>
constexpr bool kIsPointer<Element*> = true;

template <class Parameter>
constexpr bool kIsReal = false;
template <>
inline constexpr bool kIsReal<float> = true;
template <>
inline constexpr bool kIsReal<double> = true;

template <class A, class B>
constexpr bool kIsSame = false;
template <class A>
constexpr bool kIsSame<A, A> = true;

// Of a plain number, and else 0: bytes, vectors and structs may stand for anything.
template <class Element, class... Numbers>
constexpr unsigned kSizeAmong = ((kIsSame<Element, Numbers> ? sizeof(Numbers) : 0) + ...);
template <class Element>
constexpr unsigned kSizeOf =
    kSizeAmong<Element, float, double, short, int, long, long long, unsigned short, unsigned,
               unsigned long, unsigned long long>;

template <class Parameter, unsigned kBytes, bool kReal>
struct PointsTo {
  static constexpr bool kValue = false;
};
template <class Element, unsigned kBytes, bool kReal>
struct PointsTo<Element*, kBytes, kReal> {
  static constexpr bool kValue =
      kBytes == 1 || kSizeOf<Element> == 0 ||
      (kSizeOf<Element> == kBytes && (kBytes == 2 || kIsReal<Element> == kReal));
};
template <class Element, unsigned kBytes, bool kReal>
struct PointsTo<const Element*, kBytes, kReal> : PointsTo<Element*, kBytes, kReal> {};

template <unsigned kBytes, bool kReal>
struct Array {
  template <class Parameter>
  static constexpr bool kFits = PointsTo<Parameter, kBytes, kReal>::kValue;
};

// Each compiler has another type for a half.
template <unsigned kBytes, bool kReal, unsigned long long kGivenBits>
struct Number {
  template <class Parameter>
  static constexpr bool kFits = !kIsPointer<Parameter> && sizeof(Parameter) == kBytes &&
                                (kBytes == 2 || kIsReal<Parameter> == kReal);
  static constexpr unsigned long long kBits = kGivenBits;
};

template <class Parameter, class Argument>
struct Match {
  static constexpr bool kHolds = Argument::template kFits<Parameter>;
  static_assert(kHolds, "a parameter of the kernel has another type than its entry in Arguments");
};

template <class Function, class... Arguments>
struct Signature;

template <class Result, class... Parameters, class... Arguments>
struct Signature<Result(Parameters...), Arguments...> {
  static_assert(sizeof...(Parameters) == sizeof...(Arguments),
                "the kernel has another number of parameters than Arguments has entries");
  static constexpr bool kHolds = (Match<Parameters, Arguments>::kHolds && ...);
};

template <class Result, class... Parameters, class... Arguments>
struct Signature<Result(Parameters...) noexcept, Arguments...>
    : Signature<Result(Parameters...), Arguments...> {};

}  // namespace hone_custom
