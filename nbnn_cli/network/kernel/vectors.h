/* Operations on vectors of LANES numbers, for AVX2 and AVX-512. The including file defines EXTENSIONS, LANES
 * and, if the CPU has those instructions, VNNI as their prefix in assembly. */
#include <immintrin.h>
#include <string.h>

#define TARGET __attribute__((target(EXTENSIONS)))
#define OPERATION static inline __attribute__((always_inline)) TARGET

#if LANES == 16
#define MM(name) _mm512_##name
#define REGISTER "v"
#define IN_EACH_128_BITS _mm512_broadcast_i32x4
typedef __m512 Floats;
typedef __m512i Words;
#else
#define MM(name) _mm256_##name
#define REGISTER "x"
#define IN_EACH_128_BITS _mm256_broadcastsi128_si256
typedef __m256 Floats;
typedef __m256i Words;
#endif

OPERATION Floats all(float value) { return MM(set1_ps)(value); }
OPERATION Floats larger(Floats a, Floats b) { return MM(max_ps)(a, b); }
OPERATION Floats smaller(Floats a, Floats b) { return MM(min_ps)(a, b); }
OPERATION Floats multiply_add(Floats a, Floats b, Floats c) { return MM(fmadd_ps)(a, b, c); }
OPERATION Floats magnitude(Floats x) { return (Floats)((Words)x & MM(set1_epi32)(INT32_MAX)); }
OPERATION Words rounded(Floats x) { return MM(cvtps_epi32)(x); }

/* Each lane becomes a word of its two numbers as shorts, with saturation. */
OPERATION Words as_shorts(Floats a, Floats b) {
    const __m128i order = _mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15);
    return MM(shuffle_epi8)(MM(packs_epi32)(rounded(a), rounded(b)), IN_EACH_128_BITS(order));
}

/* Each lane becomes a word of its four numbers as unsigned bytes, with saturation. */
OPERATION Words as_bytes(const Floats x[4]) {
    const __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const Words front = MM(packs_epi32)(rounded(x[0]), rounded(x[1]));
    const Words back = MM(packs_epi32)(rounded(x[2]), rounded(x[3]));
    return MM(shuffle_epi8)(MM(packus_epi16)(front, back), IN_EACH_128_BITS(order));
}

/* Round GROUP vectors, which lie `stride` apart, to shorts, and store them as [LANES / 2][GROUP] words.
 * A word holds two neighbouring lanes of one vector. */
OPERATION void store_pairs_of_lanes(const Floats *from, int stride, int32_t *to) {
    for (int row = 0; row < GROUP; row += 4) {
        /* Each 128 bits of pairs[0] have the first pair of all four vectors, and of pairs[1] the second. */
        const Floats *x = from + row * stride;
        const Floats front = (Floats)MM(packs_epi32)(rounded(x[0]), rounded(x[stride]));
        const Floats back = (Floats)MM(packs_epi32)(rounded(x[2 * stride]), rounded(x[3 * stride]));
        const Floats pairs[2] = {MM(shuffle_ps)(front, back, 0x88), MM(shuffle_ps)(front, back, 0xdd)};
        for (int pair = 0; pair < LANES / 2; pair++)
            memcpy(to + pair * GROUP + row, (const __m128 *)&pairs[pair % 2] + pair / 2, sizeof(__m128));
    }
}

/* Add the dot product of each lane's two words: both of shorts, or unsigned inputs and signed weights.
 * It is assembly because with intrinsics GCC keeps two copies of each sum, and runs out of registers. */
OPERATION Words add_products(Words sums, Words inputs, Words weights, int shorts) {
#define ADD_TO_SUMS(instruction, a, b) \
    __asm__ volatile(instruction " %2, %1, %0" : "+" REGISTER(sums) : REGISTER(a), REGISTER(b))
#ifdef VNNI
    if (shorts)
        ADD_TO_SUMS(VNNI "vpdpwssd", inputs, weights);
    else
        ADD_TO_SUMS(VNNI "vpdpbusd", inputs, weights);
#else /* The weights are rounded so that `maddubs` cannot saturate: see quantisation.py. */
    const Words products = shorts ? MM(madd_epi16)(inputs, weights)
                                  : MM(madd_epi16)(MM(maddubs_epi16)(inputs, weights), MM(set1_epi16)(1));
    __asm__ volatile("vpaddd %1, %0, %0" : "+" REGISTER(sums) : REGISTER(products));
#endif
    return sums;
}

/* 2^x for x <= 127, with a relative error of 1e-4, and at least 2^-60.
 * It is a minimax cubic in the fraction of x, with the nearest integer added to the result's exponent. */
OPERATION Floats power_of_2(Floats x) {
    x = larger(x, all(-60));
    const Words whole = rounded(x);
    const Floats fraction = x - MM(cvtepi32_ps)(whole);
    Floats power = multiply_add(all(0.055008754f), fraction, all(0.242215f));
    power = multiply_add(power, fraction, all(0.69328339f));
    power = multiply_add(power, fraction, all(1));
    return (Floats)MM(add_epi32)((Words)power, MM(slli_epi32)(whole, 23));
}

/* GELU is max(x, 0) - |x| Phi(-|x|). The eighth root of Phi(-t) is close to a cubic on [0, 4.5], and these
 * minimax coefficients keep GELU's error under 2e-4. */
OPERATION Floats gelu(Floats x) {
    const Floats t = smaller(magnitude(x), all(4.5f));
    Floats root = multiply_add(all(0.0053492918f), t, all(-0.040561962f));
    root = multiply_add(root, t, all(-0.086651748f));
    root = multiply_add(root, t, all(0.91621218f));
    const Floats square = root * root, fourth = square * square;
    return MM(fnmadd_ps)(t * fourth, fourth, larger(x, all(0)));
}
