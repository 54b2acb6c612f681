/* The scan, written once for every instruction set.
 *
 * |q - r|^2 = |q|^2 + |r|^2 - 2 q.r, so the work is a matrix product of bytes. A tile of TILE queries meets
 * one block of references at a time. Each quad of a query is broadcast against the block's row, and all dot
 * products stay in registers. They are then compared with each query's k-th best distance so far. That
 * rarely succeeds: about k ln(n / k) times in n references. So everything else is left to plain code behind
 * that one branch, and costs almost nothing: skipping the query's own group, keeping k results, and noting
 * which reference matched.
 *
 * The including file defines SCAN, TARGET, TILE, the type Vector of LANES 32-bit lanes, and:
 *   load, broadcast, add, minimum
 *   dots_start(narrow), dots_step(sums, references, quad, narrow)
 *   dots_finish(sums, narrow)     -2 q.r + dots_bias(narrow)
 *   squared_gap(a, b)             dx^2 + dy^2 of pairs of int16
 *   below(a, b)                   one bit per lane where a < b
 */
#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")

enum { VECTORS = BLOCK / LANES };

INLINE int32_t quad_at(const uint8_t *bytes) {
    int32_t quad;
    memcpy(&quad, bytes, QUAD);
    return quad;
}

/* Insert a block's `candidates` into a query's results, and return its new k-th best distance. */
INLINE int32_t offer(const Search *search, int64_t query, int64_t block, const int32_t *keys, int32_t offset,
                     unsigned candidates) {
    const int64_t k = search->k;
    int32_t *distances = search->distances + query * k, *matches = search->matches + query * k;
    for (; candidates; candidates &= candidates - 1) {
        const int lane = __builtin_ctz(candidates);
        const int32_t distance = keys[lane] + offset;
        const int64_t slot = block * BLOCK + lane;
        if (distance >= distances[k - 1] || search->groups[slot] == search->query_groups[query])
            continue;
        int64_t rank = k - 1;
        for (; rank > 0 && distances[rank - 1] > distance; rank--) {
            distances[rank] = distances[rank - 1];
            matches[rank] = matches[rank - 1];
        }
        distances[rank] = distance;
        matches[rank] = search->rows[slot];
    }
    return distances[k - 1];
}

INLINE void scan_tile(const Search *search, const int32_t *query_norms, const int32_t *listed, int count,
                      int64_t first, int64_t last, const int narrow, const int placed) {
    const int64_t quads = search->quads;
    /* Lanes hold keys: the distance less an offset that is the same for all references. */
    int32_t offsets[TILE], limits[TILE], places[TILE];
    const uint8_t *bytes[TILE];
    for (int t = 0; t < TILE; t++) {
        const int64_t query = listed[t < count ? t : 0];
        bytes[t] = search->query_bytes + query * quads * QUAD;
        places[t] = placed ? search->query_places[query] : 0;
        offsets[t] = query_norms[query] - dots_bias(narrow);
        /* The spare rows of a short tile get a limit that no key is below. */
        limits[t] = t < count ? search->distances[(query + 1) * search->k - 1] - offsets[t] : INT32_MIN;
    }

    for (int64_t block = first; block < last; block++) {
        Vector sums[TILE][VECTORS];
        UNROLLED for (int t = 0; t < TILE; t++)
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[t][v] = dots_start(narrow);

        const uint8_t *row = search->blocks + block * quads * ROW_BYTES;
        _Pragma("GCC unroll 4") for (int64_t at = 0; at < quads * QUAD; at += QUAD, row += ROW_BYTES) {
            Vector references[VECTORS];
            UNROLLED for (int v = 0; v < VECTORS; v++) references[v] = load(row + v * LANES * QUAD);
            UNROLLED for (int t = 0; t < TILE; t++) {
                const Vector quad = broadcast(quad_at(bytes[t] + at));
                UNROLLED for (int v = 0; v < VECTORS; v++)
                    sums[t][v] = dots_step(sums[t][v], references[v], quad, narrow);
            }
        }

        int32_t keys[TILE][BLOCK];
        unsigned improved = 0;
        UNROLLED for (int t = 0; t < TILE; t++) {
            Vector least = broadcast(INT32_MAX);
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                const int64_t slot = block * BLOCK + v * LANES;
                Vector key = add(dots_finish(sums[t][v], narrow), load(search->norms + slot));
                if (placed)
                    key = add(key, squared_gap(load(search->places + slot), broadcast(places[t])));
                memcpy(keys[t] + v * LANES, &key, sizeof key);
                least = v ? minimum(least, key) : key;
            }
            improved |= (unsigned)(below(least, broadcast(limits[t])) != 0) << t;
        }

        for (; improved; improved &= improved - 1) {
            const int t = __builtin_ctz(improved);
            unsigned candidates = 0;
            UNROLLED for (int v = 0; v < VECTORS; v++)
                candidates |= below(load(keys[t] + v * LANES), broadcast(limits[t])) << (v * LANES);
            limits[t] = offer(search, listed[t], block, keys[t], offsets[t], candidates) - offsets[t];
        }
    }
}

TARGET void SCAN(const Search *search, const int32_t *query_norms, const int32_t *listed, int64_t count,
                 int64_t first, int64_t last, int narrow) {
    const int64_t query_size = search->quads * QUAD;
    for (int64_t start = 0; start < count; start += TILE) {
        const int rest = count - start < TILE ? (int)(count - start) : TILE;
        /* A cell's queries are scattered, so fetch the next tile's while this one runs. */
        for (int64_t next = start + TILE; next < start + 2 * TILE && next < count; next++) {
            for (int64_t at = 0; at < query_size; at += 64)
                __builtin_prefetch(search->query_bytes + listed[next] * query_size + at);
            __builtin_prefetch(search->distances + (listed[next] + 1) * search->k - 1);
        }
        /* Constant arguments make four copies of the tile, with no test in their loops. */
        if (narrow && !search->places)
            scan_tile(search, query_norms, listed + start, rest, first, last, 1, 0);
        else if (narrow)
            scan_tile(search, query_norms, listed + start, rest, first, last, 1, 1);
        else if (!search->places)
            scan_tile(search, query_norms, listed + start, rest, first, last, 0, 0);
        else
            scan_tile(search, query_norms, listed + start, rest, first, last, 0, 1);
    }
}
