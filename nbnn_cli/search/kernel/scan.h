/* The scan, written once for every instruction set.
 *
 * |q - r|^2 = |q|^2 + |r|^2 - 2 q.r, so the work is a matrix product of bytes. A tile of TILE queries meets
 * SPAN blocks of references at a time. Each quad of a query is broadcast against the blocks' rows, and all
 * dot products stay in registers. Those of a whole strip of blocks are kept in cache, and turned into keys:
 * distances, less an offset that is the same for all of a query's references.
 *
 * Up to here nothing branches on the data. One comparison per query and strip then asks whether any key
 * beats the query's k-th best so far. Everything else waits behind that branch, in select.h.
 *
 * The including file defines SCAN, TARGET, TILE, SPAN, the type Vector of LANES 32-bit lanes, and:
 *   load, broadcast, add, minimum
 *   dots_start(excess, mode)    the lane with which a query's sums start
 *   dots_step(sums, references, quad, mode)
 *   dots_finish(sums, mode)     -2 (q.r - excess)
 *   squared_gap(a, b)             dx^2 + dy^2 of pairs of int16
 *   below(a, b)                   one bit per lane where a < b
 *   count_below(counts, a, b)     counts + 1 where a < b
 *   hide_equal(keys, a, b)        INT32_MAX where a == b, and the key elsewhere
 */
#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
#define APART static __attribute__((noinline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")
#define ALIGNED __attribute__((aligned(ROW_BYTES)))

enum { VECTORS = BLOCK / LANES };

INLINE void store(int32_t *to, Vector vector) { memcpy(to, &vector, sizeof vector); }

#include "select.h"

/* The queries are copied here, so that one register addresses them all. The spare line in each row keeps
 * the rows out of each other's cache sets. */
typedef struct {
    int32_t quads[TILE][MAX_QUADS + BLOCK];
    int32_t keys[TILE][STRIP * BLOCK + BLOCK];
    int32_t starts[TILE];
} ALIGNED Tile;

/* The sums of `span` blocks that start at `row`, which is `done` blocks into the strip. */
INLINE void multiply(const uint8_t *row, int64_t quads, Tile *tile, int64_t done, const int span,
                     const Mode mode) {
    const int vectors = span * VECTORS;
    Vector sums[TILE][SPAN * VECTORS];
    UNROLLED for (int t = 0; t < TILE; t++)
        UNROLLED for (int v = 0; v < vectors; v++) sums[t][v] = broadcast(tile->starts[t]);

    int64_t at = 0;
    do {
        Vector references[SPAN * VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++)
            references[v] = load(row + v / VECTORS * quads * ROW_BYTES + v % VECTORS * LANES * QUAD);
        UNROLLED for (int t = 0; t < TILE; t++) {
            const Vector quad = broadcast(tile->quads[t][at]);
            UNROLLED for (int v = 0; v < vectors; v++)
                sums[t][v] = dots_step(sums[t][v], references[v], quad, mode);
        }
        row += ROW_BYTES;
    } while (++at < quads);

    UNROLLED for (int t = 0; t < TILE; t++)
        UNROLLED for (int v = 0; v < vectors; v++)
            store(tile->keys[t] + done * BLOCK + v * LANES, sums[t][v]);
}

typedef void Multiply(const uint8_t *row, int64_t quads, Tile *tile, int64_t done);

/* Functions of their own, because anything else in them costs the sums their registers. */
APART void multiply_narrow_span(const uint8_t *row, int64_t quads, Tile *tile, int64_t done) {
    multiply(row, quads, tile, done, SPAN, NARROW);
}

APART void multiply_narrow(const uint8_t *row, int64_t quads, Tile *tile, int64_t done) {
    multiply(row, quads, tile, done, 1, NARROW);
}

APART void multiply_wide(const uint8_t *row, int64_t quads, Tile *tile, int64_t done) {
    multiply(row, quads, tile, done, 1, WIDE);
}

APART void multiply_shorts_span(const uint8_t *row, int64_t quads, Tile *tile, int64_t done) {
    multiply(row, quads, tile, done, SPAN, SHORTS);
}

APART void multiply_shorts(const uint8_t *row, int64_t quads, Tile *tile, int64_t done) {
    multiply(row, quads, tile, done, 1, SHORTS);
}

INLINE void multiply_strip(const Search *search, Tile *tile, int64_t first, int64_t blocks, Mode mode) {
    const int64_t quads = search->quads, block_bytes = quads * ROW_BYTES;
    const uint8_t *strip = search->blocks + first * block_bytes;
    int64_t done = 0;
    Multiply *span = mode == NARROW ? multiply_narrow_span : multiply_shorts_span;
    Multiply *one = mode == NARROW ? multiply_narrow : mode == SHORTS ? multiply_shorts : multiply_wide;
    for (; mode != WIDE && done + SPAN <= blocks; done += SPAN)
        span(strip + done * block_bytes, quads, tile, done);
    for (; done < blocks; done++)
        one(strip + done * block_bytes, quads, tile, done);
}

/* Turn a query's sums into keys, and return whether any is below `limit`. */
INLINE unsigned finish_keys(const Search *search, int64_t query, const Strip *strip, int32_t limit,
                            const Mode mode, const int placed) {
    int32_t *keys = strip->keys;
    const int32_t *norms = search->norms + strip->first_slot;
    const int32_t *places = placed ? search->places + strip->first_slot : NULL;
    const Vector place = broadcast(placed ? search->query_places[query] : 0);
    Vector least[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) least[v] = broadcast(INT32_MAX);
    for (int64_t at = 0, end = strip->blocks * BLOCK; at < end;)
        UNROLLED for (int v = 0; v < VECTORS; v++, at += LANES) {
            Vector key = add(dots_finish(load(keys + at), mode), load(norms + at));
            if (placed)
                key = add(key, squared_gap(load(places + at), place));
            store(keys + at, key);
            least[v] = minimum(least[v], key);
        }
    UNROLLED for (int v = 1; v < VECTORS; v++) least[0] = minimum(least[0], least[v]);
    return below(least[0], broadcast(limit)) != 0;
}

INLINE void copy_query(const Search *search, int64_t query, Tile *tile, int t) {
    const int64_t quads = search->quads;
    const uint8_t *bytes = search->query_bytes + query * quads * QUAD;
    int64_t at = 0;
    for (; at + LANES <= quads; at += LANES) {
        store(tile->quads[t] + at, load(bytes + at * QUAD));
        __asm__(""); /* Or the loop becomes a call of memcpy, which is slow to start. */
    }
    if (at < quads)
        memcpy(tile->quads[t] + at, bytes + at * QUAD, (size_t)(quads - at) * QUAD);
}

/* A cell's queries are scattered, so the next tile's are fetched while this one runs. */
INLINE void prefetch_query(const Search *search, const Query *queries, int64_t query) {
    const int64_t size = search->quads * QUAD;
    for (int64_t at = 0; at < size + ROW_BYTES; at += ROW_BYTES)
        __builtin_prefetch(search->query_bytes + query * size + (at < size ? at : size - 1));
    __builtin_prefetch(search->distances + (query + 1) * search->k - 1);
    __builtin_prefetch(queries + query);
}

TARGET void SCAN(const Search *search, const Query *queries, const int32_t *listed, int64_t count,
                 int64_t first, int64_t blocks, Mode mode, void *scratch) {
    _Static_assert(sizeof(Tile) <= SCRATCH_BYTES, "the scratch holds a tile");
    Tile *tile = scratch;
    for (int64_t start = 0; start < count; start += TILE) {
        /* The spare rows of a short tile keep earlier queries, whose keys nobody reads. */
        const int rest = count - start < TILE ? (int)(count - start) : TILE;
        for (int t = 0; t < rest; t++) {
            copy_query(search, listed[start + t], tile, t);
            tile->starts[t] = dots_start(queries[listed[start + t]].excess, mode);
        }
        for (int64_t next = start + TILE; next < start + 2 * TILE && next < count; next++)
            prefetch_query(search, queries, listed[next]);

        multiply_strip(search, tile, first, blocks, mode);

        Strip strips[TILE];
        unsigned improved = 0;
        for (int t = 0; t < rest; t++) {
            const int64_t query = listed[start + t];
            strips[t] = (Strip){tile->keys[t], blocks, first * BLOCK, queries[query].offset};
            const int32_t limit = search->distances[(query + 1) * search->k - 1] - strips[t].offset;
            /* Constant arguments make copies of the loop with no test in them. */
            if (mode != NARROW) /* The sums of shorts are finished as those of wide bytes. */
                improved |= finish_keys(search, query, strips + t, limit, WIDE, search->places != NULL) << t;
            else if (search->places)
                improved |= finish_keys(search, query, strips + t, limit, NARROW, 1) << t;
            else
                improved |= finish_keys(search, query, strips + t, limit, NARROW, 0) << t;
        }
        for (; improved; improved &= improved - 1)
            select_nearest(search, listed[start + __builtin_ctz(improved)], strips + __builtin_ctz(improved));
    }
}
