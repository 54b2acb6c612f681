/* NEON with the dot-product extension, whose `udot` takes any bytes. Without that extension, bytes are
 * no faster than floats, so such CPUs use BLAS. */
#include "kernel.h"

#if defined(__aarch64__)
#if defined(__ARM_FEATURE_DOTPROD)
#define TARGET
#elif defined(__clang__)
#define TARGET __attribute__((target("dotprod")))
#else
#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#include <arm_neon.h>

#define SCAN nbnn_scan_neon
#define OPERATION static inline TARGET

/* 24 sums, 4 references and the query's quad, of 32 registers. */
enum { LANES = 4, TILE = 6, SPAN = 1 };
typedef int32x4_t Vector;

OPERATION Vector load(const void *from) { return vreinterpretq_s32_u8(vld1q_u8(from)); }
OPERATION Vector broadcast(int32_t value) { return vdupq_n_s32(value); }
OPERATION Vector add(Vector a, Vector b) { return vaddq_s32(a, b); }
OPERATION Vector minimum(Vector a, Vector b) { return vminq_s32(a, b); }

OPERATION unsigned below(Vector a, Vector b) {
    const uint32x4_t bits = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcltq_s32(a, b), bits));
}

OPERATION Vector count_below(Vector counts, Vector a, Vector b) {
    return vsubq_s32(counts, vreinterpretq_s32_u32(vcltq_s32(a, b)));
}

OPERATION Vector hide_equal(Vector keys, Vector a, Vector b) {
    return vbslq_s32(vceqq_s32(a, b), broadcast(INT32_MAX), keys);
}

OPERATION Vector pair_products(int16x8_t a, int16x8_t b) {
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

OPERATION Vector squared_gap(Vector a, Vector b) {
    const int16x8_t gap = vsubq_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b));
    return pair_products(gap, gap);
}

OPERATION int32_t dots_start(const int32_t *excess, Mode mode) { return (void)mode, -excess[0] - excess[1]; }

OPERATION Vector dots_step(Vector sums, Vector references, Vector quad, Mode mode) {
    if (mode == SHORTS)
        return add(sums, pair_products(vreinterpretq_s16_s32(references), vreinterpretq_s16_s32(quad)));
    return vreinterpretq_s32_u32(
        vdotq_u32(vreinterpretq_u32_s32(sums), vreinterpretq_u8_s32(references), vreinterpretq_u8_s32(quad)));
}

OPERATION Vector dots_finish(Vector sums, Mode mode) { return (void)mode, vmulq_n_s32(sums, -2); }

#include "scan.h"
#endif
