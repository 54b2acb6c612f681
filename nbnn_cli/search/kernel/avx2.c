/* AVX2. For narrow bytes, 32 multiply-adds take two instructions, because the sums fit 16 bits:
 * a pair of products is at most 2 * 127^2 < 2^15, so `maddubs` never saturates, and by Cauchy-Schwarz any
 * part of a dot product is at most |q| |r| < 2^16. Other bytes are widened first, at half the speed. */
#include "kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define SCAN nbnn_scan_avx2
#define TARGET __attribute__((target("avx2")))
#define OPERATION static inline TARGET

/* 12 sums, 2 references, the query's quad and a product fill the 16 registers. */
enum { LANES = 8, TILE = 6, SPAN = 1 };
typedef __m256i Vector;

OPERATION Vector load(const void *from) { return _mm256_loadu_si256(from); }
OPERATION Vector broadcast(int32_t value) { return _mm256_set1_epi32(value); }
OPERATION Vector add(Vector a, Vector b) { return _mm256_add_epi32(a, b); }
OPERATION Vector minimum(Vector a, Vector b) { return _mm256_min_epi32(a, b); }

OPERATION unsigned below(Vector a, Vector b) {
    return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(b, a)));
}

OPERATION Vector count_below(Vector counts, Vector a, Vector b) {
    return _mm256_sub_epi32(counts, _mm256_cmpgt_epi32(b, a));
}

OPERATION Vector hide_equal(Vector keys, Vector a, Vector b) {
    return _mm256_blendv_epi8(keys, broadcast(INT32_MAX), _mm256_cmpeq_epi32(a, b));
}

OPERATION Vector squared_gap(Vector a, Vector b) {
    const Vector gap = _mm256_sub_epi16(a, b);
    return _mm256_madd_epi16(gap, gap);
}

/* Narrow sums start at -2^15, so that `madd`, which is signed, can join the two halves of a lane. */
OPERATION Vector dots_start(int narrow) { return _mm256_set1_epi16(narrow ? INT16_MIN : 0); }
OPERATION int32_t dots_bias(int narrow) { return narrow ? 4 * 32768 : 0; }

OPERATION Vector dots_step(Vector sums, Vector references, Vector quad, int narrow) {
    if (narrow) {
        /* Given intrinsics, GCC does all the products first and runs out of registers. */
        Vector products;
        __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                         : "+x"(sums), "=&x"(products)
                         : "x"(references), "x"(quad));
        return sums;
    }
    const Vector low = _mm256_set1_epi16(0xff);
    const Vector even = _mm256_madd_epi16(_mm256_and_si256(references, low), _mm256_and_si256(quad, low));
    const Vector odd = _mm256_madd_epi16(_mm256_srli_epi16(references, 8), _mm256_srli_epi16(quad, 8));
    return add(sums, add(even, odd));
}

OPERATION Vector dots_finish(Vector sums, int narrow) {
    return narrow ? _mm256_madd_epi16(sums, _mm256_set1_epi16(-2)) : _mm256_mullo_epi32(sums, broadcast(-2));
}

#include "scan.h"
#endif
