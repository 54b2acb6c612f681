/* AVX2. */
#include "kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define SCAN nbnn_scan_avx2
#define TARGET __attribute__((target("avx2")))
#define OPERATION static inline TARGET
#define MM(name) _mm256_##name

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

#include "short_dots.h"
#include "scan.h"
#endif
