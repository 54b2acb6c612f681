/* Chooses a path at run time, and orders the work so that references are read from cache.
 * This file is compiled for the baseline CPU, so one build is safe on every node of a mixed cluster. */
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

/* All of a cell's queries pass over this much of its references before the next: it fits the L2 cache. */
enum { STRIP_BYTES = 256 * 1024 };

static Scan *scan_for(const char *path) {
#if defined(__x86_64__)
#ifdef NBNN_EMULATE_AVX512
    const int has_avx512 = 1, has_vnni = 1;
#else
    const int has_avx512 = __builtin_cpu_supports("avx512bw");
    const int has_vnni = __builtin_cpu_supports("avx512vnni");
#endif
    if (!strcmp(path, "avx512") && has_avx512 && has_vnni)
        return nbnn_scan_avx512;
    if (!strcmp(path, "avx512bw") && has_avx512)
        return nbnn_scan_avx512bw;
    if (!strcmp(path, "avx2") && __builtin_cpu_supports("avx2"))
        return nbnn_scan_avx2;
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
    if (!strcmp(path, "neon"))
        return nbnn_scan_neon;
#elif defined(__aarch64__) && defined(__linux__)
    if (!strcmp(path, "neon") && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP))
        return nbnn_scan_neon;
#endif
    (void)path;
    return NULL;
}

int nbnn_supports(const char *path) { return scan_for(path) != NULL; }

/* Fill in the squared norms, and return whether every query is narrow. */
static int measure_queries(const Search *search, int32_t *norms) {
    const int64_t size = search->quads * QUAD;
    int narrow = 1;
    for (int64_t query = 0; query < search->queries; query++) {
        const uint8_t *bytes = search->query_bytes + query * size;
        int32_t norm = 0;
        uint8_t bits = 0;
        for (int64_t at = 0; at < size; at++) {
            norm += (int16_t)bytes[at] * (int16_t)bytes[at];
            bits |= bytes[at];
        }
        norms[query] = norm;
        narrow &= bits <= 127 && norm < 65536;
    }
    return narrow;
}

/* A counting sort: afterwards the queries of a cell are listed[ends[cell - 1] .. ends[cell]). */
static void list_by_cell(const Search *search, int64_t *ends, int32_t *listed) {
    const int32_t *cells = search->query_cells;
    for (int64_t at = 0; at < search->queries * search->probes; at++)
        ends[cells[at] + 1]++;
    for (int64_t cell = 0; cell < search->cells; cell++)
        ends[cell + 1] += ends[cell];
    for (int64_t query = 0; query < search->queries; query++)
        for (int64_t probe = 0; probe < search->probes; probe++)
            listed[ends[*cells++]++] = (int32_t)query;
}

int nbnn_search(const char *path, const Search *search) {
    Scan *scan = scan_for(path);
    int32_t *norms = malloc(sizeof *norms * (size_t)(search->queries + 1));
    int32_t *listed = malloc(sizeof *listed * (size_t)(search->queries * search->probes + 1));
    int64_t *ends = calloc((size_t)search->cells + 1, sizeof *ends);
    void *scratch = aligned_alloc(ROW_BYTES, SCRATCH_BYTES);
    const int ready = scan && norms && listed && ends && scratch;
    if (ready) {
        memset(scratch, 0, SCRATCH_BYTES);
        for (int64_t at = 0; at < search->queries * search->k; at++) {
            search->distances[at] = NOT_FOUND;
            search->matches[at] = -1;
        }
        const int narrow = measure_queries(search, norms) && search->narrow;
        list_by_cell(search, ends, listed);
        const int64_t fitting = STRIP_BYTES / (search->quads * ROW_BYTES) / 2 * 2; /* Whole spans */
        const int64_t strip = fitting < STRIP ? fitting : STRIP;
        for (int64_t cell = 0, start = 0; cell < search->cells; start = ends[cell++]) {
            const int64_t end = search->cell_starts[cell + 1];
            for (int64_t first = search->cell_starts[cell]; first < end; first += strip)
                scan(search, norms, listed + start, ends[cell] - start, first,
                     end - first < strip ? end - first : strip, narrow, scratch);
        }
    }
    free(norms);
    free(listed);
    free(ends);
    free(scratch);
    return !ready;
}
