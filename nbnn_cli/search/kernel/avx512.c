/* AVX-512 with VNNI: 64 multiply-adds in one instruction, which reads the query as signed bytes.
 * A query with entries above 127 is therefore split into 2 * (q >> 1) + (q & 1). */
#include "kernel.h"

#if defined(__x86_64__)
#ifdef NBNN_EMULATE_AVX512 /* For the tests, on a CPU without it. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#undef _mm512_madd_epi16 /* SIMDe 0.7 gives this alias four arguments. */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define TARGET
#else
#include <immintrin.h>
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vnni")))
#endif

#define SCAN nbnn_scan_avx512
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

OPERATION Vector add_products(Vector sums, Vector unsigned_bytes, Vector signed_bytes) {
#ifdef NBNN_EMULATE_AVX512
    return _mm512_dpbusd_epi32(sums, unsigned_bytes, signed_bytes);
#else /* Given the intrinsic, GCC keeps two copies of each sum and runs out of registers. */
    __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
#endif
}

OPERATION Vector dots_start(int narrow) { return (void)narrow, _mm512_setzero_si512(); }
OPERATION int32_t dots_bias(int narrow) { return (void)narrow, 0; }

OPERATION Vector dots_step(Vector sums, Vector references, Vector quad, int narrow) {
    if (narrow)
        return add_products(sums, references, quad);
    const Vector half = _mm512_and_si512(_mm512_srli_epi16(quad, 1), _mm512_set1_epi8(0x7f));
    sums = add_products(sums, references, _mm512_and_si512(quad, _mm512_set1_epi8(1)));
    return add_products(add_products(sums, references, half), references, half);
}

OPERATION Vector dots_finish(Vector sums, int narrow) {
    return (void)narrow, _mm512_sub_epi32(_mm512_setzero_si512(), add(sums, sums));
}

#include "scan.h"
#endif
