/* From one query's keys for a strip to its k nearest references. Part of scan.h.
 *
 * Offering every key to a sorted list would mispredict a branch for each that enters it. Instead the keys
 * are dealt into 32 piles. The k-th least of the piles' minima is at least the k-th least key, and barely
 * more, so only about k keys are looked at one by one. */

enum { PILES = 2 * BLOCK, WORD_BLOCKS = 64 / BLOCK };

typedef struct {
    int32_t *keys; /* With room for whole words of blocks */
    int64_t blocks, first_slot;
    int32_t offset; /* A key plus this is a distance */
} Strip;

INLINE unsigned block_below(const int32_t *keys, int32_t limit) {
    unsigned bits = 0;
    UNROLLED for (int v = 0; v < VECTORS; v++)
        bits |= below(load(keys + v * LANES), broadcast(limit)) << (v * LANES);
    return bits;
}

INLINE void hide_group(const Strip *strip, const int32_t *groups, int32_t group) {
    int32_t *keys = strip->keys;
    for (int64_t at = 0, end = strip->blocks * BLOCK; at < end; at += LANES)
        store(keys + at, hide_equal(load(keys + at), load(groups + at), broadcast(group)));
}

INLINE void pile_minima(const Strip *strip, int32_t *minima) {
    Vector least[PILES / LANES];
    UNROLLED for (int v = 0; v < PILES / LANES; v++) least[v] = load(strip->keys + v * LANES);
    for (int64_t at = PILES; at < strip->blocks * BLOCK; at += PILES)
        UNROLLED for (int v = 0; v < PILES / LANES; v++)
            least[v] = minimum(least[v], load(strip->keys + at + v * LANES));
    UNROLLED for (int v = 0; v < PILES / LANES; v++) store(minima + v * LANES, least[v]);
}

/* For each of PILES values, how many of the first `count` are smaller. */
INLINE void rank(const int32_t *values, int count, int32_t *ranks) {
    Vector counts[PILES / LANES];
    UNROLLED for (int v = 0; v < PILES / LANES; v++) counts[v] = broadcast(0);
    for (int at = 0; at < count; at++)
        UNROLLED for (int v = 0; v < PILES / LANES; v++)
            counts[v] = count_below(counts[v], broadcast(values[at]), load(values + v * LANES));
    UNROLLED for (int v = 0; v < PILES / LANES; v++) store(ranks + v * LANES, counts[v]);
}

/* A key that at least k of the strip's keys do not exceed. */
INLINE int32_t kth_bound(const Strip *strip, int32_t k) {
    int32_t minima[PILES] ALIGNED, ranks[PILES] ALIGNED;
    pile_minima(strip, minima);
    int32_t bound = k == 1 ? INT32_MAX : INT32_MIN;
    if (k == 1) {
        for (int at = 0; at < PILES; at++)
            bound = minima[at] < bound ? minima[at] : bound;
        return bound;
    }
    rank(minima, PILES, ranks);
    for (int at = 0; at < PILES; at++) {
        const int32_t key = ranks[at] < k ? minima[at] : INT32_MIN;
        bound = key > bound ? key : bound;
    }
    return bound;
}

/* List where the keys below `limit` are, in order, and return how many. A few are written per word whether
 * or not they exist, since that is cheaper than asking. */
INLINE int list_below(const Strip *strip, int32_t limit, int32_t *listed) {
    enum { UNASKED = 3 };
    int count = 0;
    for (int at = 0; at < strip->blocks * BLOCK; at += WORD_BLOCKS * BLOCK) {
        uint64_t word = 0;
        UNROLLED for (int block = 0; block < WORD_BLOCKS; block++)
            word |= (uint64_t)block_below(strip->keys + at + block * BLOCK, limit) << (block * BLOCK);
        UNROLLED for (int each = 0; each < UNASKED; each++) {
            listed[count] = at + __builtin_ctzll(word | UINT64_C(1) << 63);
            count += word != 0;
            word &= word - 1;
        }
        for (; word; word &= word - 1)
            listed[count++] = at + __builtin_ctzll(word);
    }
    return count;
}

/* Sort at most PILES positions by their keys, without a branch. Equal keys keep their order. */
INLINE void sort_few(const int32_t *keys, int32_t *listed, int count) {
    int32_t values[PILES] ALIGNED = {0}, ranks[PILES] ALIGNED, unsorted[PILES], taken[PILES] = {0};
    for (int at = 0; at < count; at++)
        values[at] = keys[unsorted[at] = listed[at]];
    rank(values, count, ranks);
    for (int at = 0; at < count; at++)
        listed[ranks[at] + taken[ranks[at]]++] = unsorted[at];
}

APART void select_nearest(const Search *search, int64_t query, const Strip *strip) {
    const int64_t k = search->k;
    int32_t *distances = search->distances + query * k, *matches = search->matches + query * k;
    const int32_t *rows = search->rows + strip->first_slot;
    for (int64_t at = strip->blocks * BLOCK; at % (WORD_BLOCKS * BLOCK); at += LANES)
        store(strip->keys + at, broadcast(INT32_MAX));
    if (search->query_groups[query] >= 0)
        hide_group(strip, search->groups + strip->first_slot, search->query_groups[query]);

    /* Once a query has k results, they are a better bound than the piles, except for k = 1. */
    int32_t limit = distances[k - 1] - strip->offset;
    if (k == 1 || (k <= PILES && matches[k - 1] < 0)) {
        const int32_t bound = kth_bound(strip, (int32_t)k);
        if (k == 1 && bound >= limit)
            return;
        limit = bound < limit ? bound + 1 : limit;
    }
    if (k == 1) {
        int64_t at = 0;
        unsigned bits;
        while (!(bits = block_below(strip->keys + at, limit)))
            at += BLOCK;
        *distances = limit - 1 + strip->offset;
        *matches = rows[at + __builtin_ctz(bits)];
        return;
    }

    int32_t listed[STRIP * BLOCK + 1];
    const int count = list_below(strip, limit, listed);
    if (matches[0] < 0 && count <= PILES) {
        sort_few(strip->keys, listed, count);
        for (int at = 0; at < count && at < k; at++) {
            distances[at] = strip->keys[listed[at]] + strip->offset;
            matches[at] = rows[listed[at]];
        }
        return;
    }
    for (int at = 0; at < count; at++) {
        const int32_t distance = strip->keys[listed[at]] + strip->offset;
        if (distance >= distances[k - 1])
            continue;
        int64_t place = k - 1;
        for (; place > 0 && distances[place - 1] > distance; place--) {
            distances[place] = distances[place - 1];
            matches[place] = matches[place - 1];
        }
        distances[place] = distance;
        matches[place] = rows[listed[at]];
    }
}
