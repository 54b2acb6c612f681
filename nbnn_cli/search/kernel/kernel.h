/* The k nearest references of many byte descriptors at once. native.py is the caller. */
#ifndef NBNN_KERNEL_H
#define NBNN_KERNEL_H

#include <stdint.h>

/* References lie in blocks of 16. A block is a row of 64 bytes per quad of dimensions: those four bytes of
 * the first reference, then of the second, and so on. One 32-bit lane thus follows one reference. */
enum { BLOCK = 16, QUAD = 4, ROW_BYTES = BLOCK * QUAD };

/* Descriptors have at most MAX_QUADS quads, and are scanned at most STRIP blocks at a time. */
enum { MAX_QUADS = 1024, STRIP = 64, SCRATCH_BYTES = 128 * 1024 };

/* The distance of a result that was not found, and the norm of the padding in a cell's last block. */
enum { NOT_FOUND = 1 << 30 };

/* How quads are multiplied: as any bytes, as bytes that allow the fast path, or as two int16 each. */
typedef enum { WIDE, NARROW, SHORTS } Mode;

typedef struct {
    int64_t quads, cells, queries, probes, k;

    const uint8_t *blocks;      /* [block][quad][BLOCK][QUAD] */
    const int64_t *cell_starts; /* [cells + 1], in blocks */
    const int32_t *norms;       /* [block][BLOCK]: squared */
    const int32_t *places;      /* [block][BLOCK]: x and y as two int16. NULL for no position term */
    const int32_t *groups;      /* [block][BLOCK]: a query skips the references of its own group */
    const int32_t *rows;        /* [block][BLOCK]: what to report as the match */
    int64_t mode;               /* NARROW if every reference meets the bounds that dispatch.c gives */

    /* NULL for unsigned descriptors. Of signed ones, `blocks` and `norms` are those of the values plus 128,
     * these are the squared norms of the values themselves, and `query_bytes` are signed. */
    const int32_t *signed_norms;

    const uint8_t *query_bytes;  /* [queries][quads][QUAD] */
    const int32_t *query_places; /* [queries] */
    const int32_t *query_groups; /* [queries]: negative to skip nothing */
    const int32_t *query_cells;  /* [queries][probes]: the distinct cells that each query scans */

    int32_t *distances; /* [queries][k], ascending. Among equals, the first in block order comes first */
    int32_t *matches;   /* [queries][k], -1 where not found */
} Search;

/* What a scan needs of a query besides its bytes. */
typedef struct {
    int32_t excess[2]; /* Taken off its dot products: over each quad's first two bytes, and its last two */
    int32_t offset;    /* A key plus this is a distance */
} Query;

/* Scan a strip of blocks for the listed queries.
 * `scratch` has SCRATCH_BYTES, all initialised, and starts on a cache line. */
typedef void Scan(const Search *search, const Query *queries, const int32_t *listed, int64_t count,
                  int64_t first, int64_t blocks, Mode mode, void *scratch);

Scan nbnn_scan_avx2, nbnn_scan_avx512, nbnn_scan_avx512bw, nbnn_scan_neon;

/* Whether this build has the path of that name, and this CPU can run it. */
int nbnn_supports(const char *path);

/* Raised whenever the meaning of `Search` changes, so that the caller knows a stale build. */
extern const int64_t nbnn_interface;

/* Fill `distances` and `matches`. Returns 0, or 1 if memory ran out or the path is not supported. */
int nbnn_search(const char *path, const Search *search);

#endif
