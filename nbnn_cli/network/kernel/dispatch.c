/* Chooses a path at run time. This file is compiled for the baseline CPU, so one build runs on any. */
#include <string.h>

#include "kernel.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

static Forward *forward_for(const char *path) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return NULL;
    if (!strcmp(path, "avx2"))
        return nbnn_forward_avx2;
    if (!strcmp(path, "avx512bw") && __builtin_cpu_supports("avx512bw"))
        return nbnn_forward_avx512bw;
    if (!strcmp(path, "avx512") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni"))
        return nbnn_forward_avx512;
#endif
#ifdef COMPILER_HAS_AVXVNNI /* Many releases of Clang cannot name this one in __builtin_cpu_supports. */
    unsigned features, unused;
    if (!strcmp(path, "avxvnni") && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) &&
        (features & bit_AVXVNNI))
        return nbnn_forward_avxvnni;
#endif
    (void)path;
    return NULL;
}

const int64_t nbnn_interface = 1;

int nbnn_supports(const char *path) { return forward_for(path) != NULL; }

int nbnn_forward(const char *path, const Network *network, const Photo *photo) {
    Forward *forward = forward_for(path);
    return !forward || forward(network, photo);
}

void nbnn_pack(const int8_t *restrict from, int64_t rows, int64_t depth, int32_t *restrict words,
               int32_t *restrict sums, int32_t *restrict squares) {
    memset(sums, 0, (size_t)rows * sizeof *sums);
    memset(squares, 0, (size_t)rows * sizeof *squares);
    for (int64_t word = 0; word < depth; word++, from += 4 * rows) {
        for (int64_t row = 0; row < rows; row++) {
            const int16_t a = from[row], b = from[rows + row];
            const int16_t c = from[2 * rows + row], d = from[3 * rows + row];
            sums[row] += a + b + c + d;
            squares[row] += a * a + b * b + c * c + d * d;
        }
        for (int64_t row = 0; row < rows; row += GROUP) {
            int8_t *to = (int8_t *)(words + row * depth + word * GROUP);
            for (int at = 0; at < GROUP; at++)
                for (int byte = 0; byte < 4; byte++)
                    to[4 * at + byte] = from[byte * rows + row + at];
        }
    }
}
