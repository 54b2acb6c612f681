/* What both AVX-512 paths share: all but the dot products. The including file defines EXTENSIONS. */
#ifdef NBNN_EMULATE_AVX512 /* For the tests, on a CPU without it. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#undef _mm512_madd_epi16 /* SIMDe 0.7 gives this alias four arguments. */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define TARGET
#else
#include <immintrin.h>
#define TARGET __attribute__((target(EXTENSIONS)))
#endif

#define OPERATION static inline TARGET

/* 24 sums of 32 registers. With two blocks, each broadcast serves twice, so loads are not the limit. */
enum { LANES = 16, TILE = 12, SPAN = 2 };
typedef __m512i Vector;

OPERATION Vector load(const void *from) { return _mm512_loadu_si512(from); }
OPERATION Vector broadcast(int32_t value) { return _mm512_set1_epi32(value); }
OPERATION Vector add(Vector a, Vector b) { return _mm512_add_epi32(a, b); }
OPERATION Vector minimum(Vector a, Vector b) { return _mm512_min_epi32(a, b); }
OPERATION unsigned below(Vector a, Vector b) { return _mm512_cmpgt_epi32_mask(b, a); }

OPERATION Vector count_below(Vector counts, Vector a, Vector b) {
    return _mm512_mask_add_epi32(counts, _mm512_cmpgt_epi32_mask(b, a), counts, broadcast(1));
}

OPERATION Vector hide_equal(Vector keys, Vector a, Vector b) {
    return _mm512_mask_mov_epi32(keys, _mm512_cmpeq_epi32_mask(a, b), broadcast(INT32_MAX));
}

OPERATION Vector squared_gap(Vector a, Vector b) {
    const Vector gap = _mm512_sub_epi16(a, b);
    return _mm512_madd_epi16(gap, gap);
}
