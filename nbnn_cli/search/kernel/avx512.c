/* AVX-512 with VNNI: 64 multiply-adds in one instruction, which reads the query as signed bytes.
 * A query with entries above 127 is therefore split into 2 * (q >> 1) + (q & 1). */
#include "kernel.h"

#if defined(__x86_64__)
#ifdef NBNN_EMULATE_AVX512 /* For the tests, on a CPU without it. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define TARGET
#else
#include <immintrin.h>
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vnni")))
#endif

#define SCAN nbnn_scan_avx512
#define OPERATION static inline TARGET

/* Enough independent sums to hide the instruction's latency on two ports. */
enum { LANES = 16, TILE = 10 };
typedef __m512i Vector;

OPERATION Vector load(const void *from) { return _mm512_loadu_si512(from); }
OPERATION Vector broadcast(int32_t value) { return _mm512_set1_epi32(value); }
OPERATION Vector add(Vector a, Vector b) { return _mm512_add_epi32(a, b); }
OPERATION Vector minimum(Vector a, Vector b) { return _mm512_min_epi32(a, b); }
OPERATION unsigned below(Vector a, Vector b) { return _mm512_cmpgt_epi32_mask(b, a); }

OPERATION Vector squared_gap(Vector a, Vector b) {
    const Vector gap = _mm512_sub_epi16(a, b);
    return _mm512_madd_epi16(gap, gap);
}

OPERATION Vector dots_start(int narrow) { return (void)narrow, _mm512_setzero_si512(); }
OPERATION int32_t dots_bias(int narrow) { return (void)narrow, 0; }

OPERATION Vector dots_step(Vector sums, Vector references, Vector quad, int narrow) {
    if (narrow)
        return _mm512_dpbusd_epi32(sums, references, quad);
    const Vector half = _mm512_and_si512(_mm512_srli_epi16(quad, 1), _mm512_set1_epi8(0x7f));
    sums = _mm512_dpbusd_epi32(sums, references, _mm512_and_si512(quad, _mm512_set1_epi8(1)));
    return _mm512_dpbusd_epi32(_mm512_dpbusd_epi32(sums, references, half), references, half);
}

OPERATION Vector dots_finish(Vector sums, int narrow) {
    return (void)narrow, _mm512_sub_epi32(_mm512_setzero_si512(), add(sums, sums));
}

#include "scan.h"
#endif
