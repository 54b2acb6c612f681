/* AVX-512 with VNNI: 64 multiply-adds in one instruction, which reads the query as signed bytes.
 * A query with entries above 127 is therefore split into 2 * (q >> 1) + (q & 1). */
#include "kernel.h"

#if defined(__x86_64__)
#define SCAN nbnn_scan_avx512
#define EXTENSIONS "avx512f,avx512bw,avx512vnni"
#include "avx512.h"

OPERATION Vector add_products(Vector sums, Vector unsigned_bytes, Vector signed_bytes) {
#ifdef NBNN_EMULATE_AVX512
    return _mm512_dpbusd_epi32(sums, unsigned_bytes, signed_bytes);
#else /* Given the intrinsic, GCC keeps two copies of each sum and runs out of registers. */
    __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
#endif
}

OPERATION Vector add_short_products(Vector sums, Vector a, Vector b) {
#ifdef NBNN_EMULATE_AVX512
    return add(sums, _mm512_madd_epi16(a, b));
#else
    __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
#endif
}

OPERATION int32_t dots_start(const int32_t *excess, Mode mode) { return (void)mode, -excess[0] - excess[1]; }

OPERATION Vector dots_step(Vector sums, Vector references, Vector quad, Mode mode) {
    if (mode == SHORTS)
        return add_short_products(sums, references, quad);
    if (mode == NARROW)
        return add_products(sums, references, quad);
    const Vector half = _mm512_and_si512(_mm512_srli_epi16(quad, 1), _mm512_set1_epi8(0x7f));
    sums = add_products(sums, references, _mm512_and_si512(quad, _mm512_set1_epi8(1)));
    return add_products(add_products(sums, references, half), references, half);
}

OPERATION Vector dots_finish(Vector sums, Mode mode) {
    return (void)mode, _mm512_sub_epi32(_mm512_setzero_si512(), add(sums, sums));
}

#include "scan.h"
#endif
