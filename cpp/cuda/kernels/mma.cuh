// A warp's real 16 x 8 x 8 matrix product on the tensor cores, at the full accuracy of its type.
//
// With g = lane / 4 and q = lane % 4, a lane holds these (row, column) entries:
//   A: (g, q), (g + 8, q), (g, q + 4), (g + 8, q + 4)
//   B: (q, g), (q + 4, g)
//   C: (g, 2q), (g, 2q + 1), (g + 8, 2q), (g + 8, 2q + 1)
#pragma once

namespace simulator::cuda {

template <class Real>
struct Operand;

template <>
struct Operand<double> {
  double value;
  Operand() = default;
  __device__ Operand(double exact) : value(exact) {}
};

// A float as the sum of two TF32 numbers, which keep 11 bits each. Rounding the first leaves the
// second with no sign of its own, and so the tensor cores' truncation of it with no bias.
template <>
struct Operand<float> {
  unsigned high, low;
  Operand() = default;
  __device__ Operand(float exact) {
    // Veltkamp's split: integer instructions run at half the rate.
    const float rounded = __fmaf_rn(exact, -8192, __fmul_rn(exact, 8193));
    high = __float_as_uint(rounded);
    low = __float_as_uint(__fsub_rn(exact, rounded));
  }
};

__device__ inline void mma(double (&c)[4], const Operand<double> (&a)[4],
                           const Operand<double> (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0].value), "d"(a[1].value), "d"(a[2].value), "d"(a[3].value), "d"(b[0].value),
        "d"(b[1].value));
#elif __CUDA_ARCH__ >= 800
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(c[i % 2 * 2]), "+d"(c[i % 2 * 2 + 1])
        : "d"(a[i].value), "d"(b[i / 2].value));
  }
#else
  __trap();
#endif
}

using Tf32 = unsigned Operand<float>::*;

__device__ inline void mma(float (&c)[4], const Operand<float> (&a)[4], Tf32 of_a,
                           const Operand<float> (&b)[2], Tf32 of_b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0].*of_a), "r"(a[1].*of_a), "r"(a[2].*of_a), "r"(a[3].*of_a), "r"(b[0].*of_b),
        "r"(b[1].*of_b));
#else
  __trap();
#endif
}

// c = start + the sum of a[i] b[i] over `Terms` terms.
template <int Terms>
__device__ void add_products(double (&c)[4], const double (&start)[4],
                             const Operand<double> (*a)[4], const Operand<double> (*b)[2]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) c[i] = start[i];
#pragma unroll
  for (int i = 0; i < Terms; ++i) mma(c, a[i], b[i]);
}

// The same in floats. The tensor cores truncate their sums, so the small terms go first and `start`
// is added outside.
template <int Terms>
__device__ void add_products(float (&c)[4], const float (&start)[4], const Operand<float> (*a)[4],
                             const Operand<float> (*b)[2]) {
  constexpr Tf32 high = &Operand<float>::high, low = &Operand<float>::low;
  float sum[4] = {};
#pragma unroll
  for (int i = 0; i < Terms; ++i) {
    mma(sum, a[i], low, b[i], high);
    mma(sum, a[i], high, b[i], low);
  }
#pragma unroll
  for (int i = 0; i < Terms; ++i) mma(sum, a[i], high, b[i], high);
#pragma unroll
  for (int i = 0; i < 4; ++i) c[i] = start[i] + sum[i];
}

}  // namespace simulator::cuda
