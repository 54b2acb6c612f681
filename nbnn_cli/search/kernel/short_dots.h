/* Dot products on x86 without VNNI. For narrow bytes, a vector of multiply-adds takes two instructions,
 * because the sums fit 16 bits: dispatch.c gives the bounds. A pair of products is below 2^15, so `maddubs`
 * never saturates. A sum may wrap on the way, but ends in range. Other bytes are widened first, at half the
 * speed.
 *
 * The including file defines MM(name), the intrinsic of that name for its Vector. */

/* A narrow lane holds two sums, which `madd` joins at the end. */
OPERATION int32_t dots_start(const int32_t *excess, Mode mode) {
    const uint32_t first = (uint16_t)-excess[0], last = (uint16_t)-excess[1];
    return mode == NARROW ? (int32_t)(first | last << 16) : -excess[0] - excess[1];
}

OPERATION Vector dots_step(Vector sums, Vector references, Vector quad, Mode mode) {
    if (mode == SHORTS) {
#ifdef NBNN_EMULATE_AVX512
        return add(sums, MM(madd_epi16)(references, quad));
#else /* Given intrinsics, GCC does all the products first and runs out of registers. */
        Vector products;
        __asm__ volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                         : "+v"(sums), "=&v"(products)
                         : "v"(references), "v"(quad));
        return sums;
#endif
    }
    if (mode == NARROW) {
#ifdef NBNN_EMULATE_AVX512
        return MM(add_epi16)(sums, MM(maddubs_epi16)(references, quad));
#else
        Vector products;
        __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                         : "+v"(sums), "=&v"(products)
                         : "v"(references), "v"(quad));
        return sums;
#endif
    }
    const Vector low = MM(set1_epi16)(0xff);
    const Vector even = MM(madd_epi16)(references & low, quad & low);
    const Vector odd = MM(madd_epi16)(MM(srli_epi16)(references, 8), MM(srli_epi16)(quad, 8));
    return add(sums, add(even, odd));
}

OPERATION Vector dots_finish(Vector sums, Mode mode) {
    return mode == NARROW ? MM(madd_epi16)(sums, MM(set1_epi16)(-2)) : MM(mullo_epi32)(sums, broadcast(-2));
}
