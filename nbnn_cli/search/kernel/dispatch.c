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

const int64_t nbnn_interface = 2;

int nbnn_supports(const char *path) { return scan_for(path) != NULL; }

/* The fast paths multiply unsigned references by signed queries, and some keep their sums in 16 bits.
 * Descriptors that allow this are called narrow. Each of these two fills in `queries` for the fast path,
 * and returns whether all of them are narrow.
 *
 * Unsigned: entries <= 127, and squared norms < 2^16. By Cauchy-Schwarz any part of a dot product is then
 * below 2^16 too, and with 2^15 taken off it fits 16 bits with a sign. */
static int measure_unsigned(const Search *search, const uint8_t *bytes, Query *queries) {
    const int64_t size = search->quads * QUAD;
    int narrow = 1;
    for (int64_t query = 0; query < search->queries; query++, bytes += size) {
        int32_t norm = 0;
        uint8_t bits = 0;
        for (int64_t at = 0; at < size; at++) {
            norm += (int16_t)bytes[at] * (int16_t)bytes[at];
            bits |= bytes[at];
        }
        queries[query] = (Query){{32768, 32768}, norm - 4 * 32768};
        narrow &= bits <= 127 && norm < 65536;
    }
    return narrow;
}

/* Signed: squared norms < 2^15, so that any part of a dot product fits 16 bits. The references are stored
 * as r + 128, which adds 128 q to each product: that is the excess. Two neighbouring entries of a query must
 * have sizes that add up to at most 128, or their two products could overflow. */
static int measure_signed(const Search *search, Query *queries) {
    const int8_t *bytes = (const int8_t *)search->query_bytes;
    int narrow = 1;
    for (int64_t query = 0; query < search->queries; query++) {
        int32_t norm = 0, first = 0, last = 0, large = 0;
        for (int64_t quad = 0; quad < search->quads; quad++, bytes += QUAD) {
            const int16_t a = bytes[0], b = bytes[1], c = bytes[2], d = bytes[3];
            const int32_t front = a * a + b * b, back = c * c + d * d;
            norm += front + back;
            large |= front | back;
            first += a + b;
            last += c + d;
        }
        queries[query] = (Query){{128 * first, 128 * last}, norm};
        narrow &= large < 8192 && norm < 32768; /* (|a| + |b|)^2 <= 2 (a^2 + b^2) < 128^2 */
    }
    return narrow;
}

static void measure_shorts(const Search *search, Query *queries) {
    const int16_t *values = (const int16_t *)search->query_bytes;
    for (int64_t query = 0; query < search->queries; query++) {
        int32_t norm = 0;
        for (int64_t at = 0; at < 2 * search->quads; at++, values++)
            norm += *values * *values;
        queries[query] = (Query){{0, 0}, norm};
    }
}

/* Make `search` one that the scan can run, and return in which mode. Signed bytes that cannot take the fast
 * path become unsigned ones in `shifted`: adding 128 to both sides changes no distance. */
static Mode prepare(Search *search, Query *queries, uint8_t *shifted, int has_signed_path) {
    if (search->mode == SHORTS) {
        measure_shorts(search, queries);
        return SHORTS;
    }
    if (search->signed_norms) {
        if (has_signed_path && search->mode == NARROW && measure_signed(search, queries)) {
            search->norms = search->signed_norms;
            return NARROW;
        }
        const uint8_t *bytes = search->query_bytes;
        for (int64_t at = 0, size = search->queries * search->quads * QUAD; at < size; at++)
            shifted[at] = bytes[at] ^ 0x80;
        search->query_bytes = shifted;
        search->mode = WIDE;
    }
    return measure_unsigned(search, search->query_bytes, queries) && search->mode == NARROW ? NARROW : WIDE;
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

int nbnn_search(const char *path, const Search *asked) {
    Search prepared = *asked, *search = &prepared;
    Scan *scan = scan_for(path);
    Query *queries = malloc(sizeof *queries * (size_t)(search->queries + 1));
    const int64_t shifted_bytes = search->signed_norms ? search->queries * search->quads * QUAD : 0;
    uint8_t *shifted = malloc((size_t)shifted_bytes + 1);
    int32_t *listed = malloc(sizeof *listed * (size_t)(search->queries * search->probes + 1));
    int64_t *ends = calloc((size_t)search->cells + 1, sizeof *ends);
    void *scratch = aligned_alloc(ROW_BYTES, SCRATCH_BYTES);
    const int ready = scan && queries && shifted && listed && ends && scratch;
    if (ready) {
        memset(scratch, 0, SCRATCH_BYTES);
        for (int64_t at = 0; at < search->queries * search->k; at++) {
            search->distances[at] = NOT_FOUND;
            search->matches[at] = -1;
        }
        const Mode mode = prepare(search, queries, shifted, strcmp(path, "neon") != 0);
        list_by_cell(search, ends, listed);
        const int64_t fitting = STRIP_BYTES / (search->quads * ROW_BYTES) / 2 * 2; /* Whole spans */
        const int64_t strip = fitting < STRIP ? fitting : STRIP;
        for (int64_t cell = 0, start = 0; cell < search->cells; start = ends[cell++]) {
            const int64_t end = search->cell_starts[cell + 1];
            for (int64_t first = search->cell_starts[cell]; first < end; first += strip)
                scan(search, queries, listed + start, ends[cell] - start, first,
                     end - first < strip ? end - first : strip, mode, scratch);
        }
    }
    free(queries);
    free(shifted);
    free(listed);
    free(ends);
    free(scratch);
    return !ready;
}
