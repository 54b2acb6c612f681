/* The layers of graph.py, a strip of tokens at a time. Each path's file includes this one.
 *
 * It rounds to bytes where the graph does. What the graph multiplies in float32, attention above all, is
 * multiplied in shorts here: that is twice as fast, and needs no instruction that bytes do not. */
#include <stdlib.h>
#include <string.h>

#include "products.h"

enum { STRIP = SPAN * LANES };

/* The steps and zero points of graph.py. native.py derives `Matrix.offsets` from the same zero points. */
static const float NORMED_STEP = 4.f / 127, SIGNED_ZERO = 128, GELU_LEAST = -0.17f, GELU_ZERO = 32;

/* The working memory for one photo. */
typedef struct {
    const Network *network;
    int64_t tokens, padded; /* `padded` is `tokens` rounded up to whole strips */
    int64_t head_width;

    Channel *state, *queries; /* [strip][width] */
    int32_t *keys;            /* [head]: the words of a matrix with a row for each token */
    float *key_steps;         /* [head][padded] */
    float *key_bias;          /* [padded]: 0, or a score so low that padding gets no attention */
    int32_t *values;          /* The words of a matrix with a row for each channel */
    float *zeros;             /* [head_width] */

    /* These hold one strip, and are reused by every step. */
    Channel *wide, *attended, *scores;
    Words (*words)[SPAN], (*weights)[SPAN];
} Work;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/* The strip that starts at token `first`, within an array of all strips. */
static Channel *strip_of(const Work *work, Channel *strips, int64_t first) {
    return strips + first / STRIP * work->network->width;
}

OPERATION Rounded empty_input(const Work *work, int64_t first) {
    const int64_t tokens = least(work->tokens - first, STRIP);
    return (Rounded){.span = (int)(round_up(tokens, LANES) / LANES), .words = work->words};
}

/* From rows [token][channels] of any 32-bit type to a strip, whose padding becomes 0. */
static TARGET void read_strip(const void *rows, int64_t tokens, int64_t channels, void *strip) {
    if (tokens < STRIP)
        memset(strip, 0, (size_t)channels * sizeof(Channel));
    for (int64_t token = 0; token < tokens; token++)
        for (int64_t at = 0; at < channels; at++)
            memcpy((int32_t *)strip + at * STRIP + token, (const int32_t *)rows + token * channels + at, 4);
}

static TARGET void embed(const Work *work, const Photo *photo, int64_t first) {
    const Matrix *patch = &work->network->patch;
    const int64_t tokens = least(work->tokens - first, STRIP);
    Channel *state = strip_of(work, work->state, first);
    Rounded input = empty_input(work, first);
    read_strip(photo->start + first * patch->rows, tokens, patch->rows, state);
    read_strip(photo->patches + first * 2 * patch->depth, tokens, patch->depth, input.words);
    for (int v = 0; v < input.span; v++)
        input.steps[v] = all(1);
    multiply(patch, &input, ADD, state, NULL);
}

/* The layer norm, which the rotation has reduced to a division by the root mean square, and then a matrix. */
static TARGET void multiply_normed(const Work *work, const Matrix *matrix, int64_t first, Floats *largest) {
    const int64_t width = work->network->width;
    Channel *state = strip_of(work, work->state, first), roots;
    Rounded input = empty_input(work, first);
    const float epsilon = (float)work->network->epsilon;
    for (int v = 0; v < input.span; v++)
        roots[v] = MM(sqrt_ps)(sum_of_squares(state, width, v) / (float)width + epsilon);
    if (matrix->shorts) {
        round_to_shorts(state, width, &input);
    } else {
        for (int v = 0; v < input.span; v++)
            input.steps[v] = roots[v] * NORMED_STEP;
        round_to_bytes(state, width, SIGNED_ZERO, 0, &input);
    }
    for (int v = 0; v < input.span; v++)
        input.steps[v] /= roots[v];
    multiply(matrix, &input, REPLACE, work->wide, largest);
}

static TARGET void store_keys(const Work *work, Channel *keys, int64_t head, int64_t first) {
    const int64_t depth = work->head_width / 2, start = head * work->padded + first;
    Rounded shorts = empty_input(work, first);
    round_to_shorts(keys, work->head_width, &shorts);
    memcpy(work->key_steps + start, shorts.steps, (size_t)shorts.span * sizeof(Floats));
    for (int64_t token = 0; token < shorts.span * LANES; token += GROUP)
        for (int64_t word = 0; word < depth; word++)
            memcpy(work->keys + (start + token) * depth + word * GROUP,
                   (int32_t *)shorts.words[word] + token, GROUP * sizeof(int32_t));
}

/* A word holds one channel of two neighbouring tokens. */
static TARGET void store_values(const Work *work, Channel *values, int64_t first) {
    const int span = empty_input(work, first).span;
    for (int64_t channel = 0; channel < work->network->width; channel += GROUP)
        for (int v = 0; v < span; v++)
            store_pairs_of_lanes(&values[channel][v], SPAN,
                                 work->values + (channel * work->padded + (first + v * LANES) * GROUP) / 2);
}

static TARGET void project(const Work *work, const Layer *layer, int64_t first) {
    const int64_t width = work->network->width;
    multiply_normed(work, &layer->qkv, first, NULL);
    memcpy(strip_of(work, work->queries, first), work->wide, (size_t)width * sizeof(Channel));
    for (int64_t head = 0; head < work->network->heads; head++)
        store_keys(work, work->wide + width + head * work->head_width, head, first);
    store_values(work, work->wide + 2 * width, first);
}

/* Softmax's weights for one block of keys, as shorts relative to the block's best score, and their sum. */
OPERATION Floats weigh(const Work *work, int64_t count, Floats best, int v) {
    Channel *scores = work->scores;
    Words(*weights)[SPAN] = work->weights;
    const Floats shift = best - (float)WEIGHT_BITS;
    Floats sum = all(0);
    for (int64_t key = 0; key < count; key += 2) {
        const Floats a = power_of_2(scores[key][v] - shift), b = power_of_2(scores[key + 1][v] - shift);
        weights[key / 2][v] = as_shorts(a, b);
        sum += a + b;
    }
    return sum;
}

/* One head's attention for a strip of queries. As in FlashAttention (Dao et al.), keys come in blocks whose
 * scores stay in the first cache, and what is summed so far is scaled down when a better score appears. */
static TARGET void attend(const Work *work, const Layer *layer, int64_t head, int64_t first) {
    const int64_t width = work->head_width, channel = head * width, all_keys = round_up(work->tokens, GROUP);
    const int64_t blocks = round_up(all_keys, KEY_BLOCK) / KEY_BLOCK;
    const int64_t block = round_up(round_up(all_keys, blocks) / blocks, GROUP);
    Channel *out = work->attended + channel, best, block_best, total;
    Rounded queries = empty_input(work, first), weights = {.span = queries.span, .words = work->weights};
    round_to_shorts(strip_of(work, work->queries, first) + channel, width, &queries);

    for (int64_t key = 0; key < all_keys; key += block) {
        const int64_t count = least(all_keys - key, block), row = head * work->padded + key;
        const Matrix keys = {
            .rows = count, .depth = width / 2, .stride = width / 2 * GROUP, .shorts = 1,
            .words = work->keys + row * width / 2,
            .steps = work->key_steps + row, .bias = work->key_bias + key,
        };
        const Matrix values = {
            .rows = width, .depth = count / 2, .stride = work->padded / 2 * GROUP, .shorts = 1,
            .words = work->values + (channel * work->padded + key * GROUP) / 2,
            .steps = layer->value_steps + channel, .bias = work->zeros,
        };
        multiply(&keys, &queries, REPLACE, work->scores, block_best);
        for (int v = 0; v < queries.span; v++) {
            const Floats sum = weigh(work, count, block_best[v], v);
            if (key == 0) {
                best[v] = block_best[v], total[v] = sum, weights.steps[v] = all(1);
                continue;
            }
            const Floats new_best = larger(best[v], block_best[v]);
            const Floats kept = power_of_2(best[v] - new_best);
            weights.steps[v] = power_of_2(block_best[v] - new_best);
            best[v] = new_best, total[v] = multiply_add(total[v], kept, sum * weights.steps[v]);
            for (int64_t at = 0; at < width; at++)
                out[at][v] *= kept;
        }
        multiply(&values, &weights, key == 0 ? REPLACE : ADD, out, NULL);
    }
    for (int v = 0; v < queries.span; v++) {
        const Floats share = 1 / total[v];
        for (int64_t at = 0; at < width; at++)
            out[at][v] *= share;
    }
}

/* Where the graph has one step for the whole photo, each token has its own here, which is finer. */
static TARGET void add_attention(const Work *work, const Layer *layer, int64_t first) {
    const int64_t width = work->network->width;
    for (int64_t head = 0; head < work->network->heads; head++)
        attend(work, layer, head, first);
    Rounded input = empty_input(work, first);
    if (layer->mix.shorts) {
        round_to_shorts(work->attended, width, &input);
    } else {
        for (int v = 0; v < input.span; v++) {
            Floats largest = all(1e-20f);
            for (int64_t at = 0; at < width; at += 2)
                largest = larger(
                    largest, larger(magnitude(work->attended[at][v]), magnitude(work->attended[at + 1][v])));
            input.steps[v] = largest / 127;
        }
        round_to_bytes(work->attended, width, SIGNED_ZERO, 0, &input);
    }
    multiply(&layer->mix, &input, ADD, strip_of(work, work->state, first), NULL);
}

static TARGET void add_mlp(const Work *work, const Layer *layer, int64_t first) {
    const int64_t hidden = layer->up.rows;
    Channel largest;
    multiply_normed(work, &layer->up, first, largest);
    Rounded input = empty_input(work, first);
    if (layer->down.shorts) {
        for (int64_t at = 0; at < hidden; at++)
            for (int v = 0; v < input.span; v++)
                work->wide[at][v] = gelu(work->wide[at][v]);
        round_to_shorts(work->wide, hidden, &input);
    } else { /* GELU rises where it is positive, so its largest output comes from its largest input. */
        for (int v = 0; v < input.span; v++)
            input.steps[v] = larger(gelu(largest[v]) / (255 - GELU_ZERO), all(-GELU_LEAST / GELU_ZERO));
        round_to_bytes(work->wide, hidden, GELU_ZERO, 1, &input);
    }
    multiply(&layer->down, &input, ADD, strip_of(work, work->state, first), NULL);
}

static TARGET void write_output(const Work *work, float *output, int64_t first) {
    const int64_t width = work->network->width;
    multiply_normed(work, &work->network->output, first, NULL);
    for (int64_t token = 0; token < least(work->tokens - first, STRIP); token++)
        for (int64_t at = 0; at < width; at++)
            output[(first + token) * width + at] = ((const float *)work->wide[at])[token];
}

/* Divide `memory` among the arrays, each on a cache line, and return its size. NULL only measures. */
static size_t lay_out(Work *work, char *memory) {
    const Network *network = work->network;
    const int64_t width = network->width, padded = work->padded;
    int64_t widest = 3 * width, size = 0;
    for (int64_t layer = 0; layer < network->layer_count; layer++)
        widest = network->layers[layer].up.rows > widest ? network->layers[layer].up.rows : widest;
#define TAKE(name, count) \
    work->name = memory ? (void *)(memory + size) : NULL, size += round_up((count) * sizeof *work->name, 64)
    TAKE(state, padded / STRIP * width);
    TAKE(queries, padded / STRIP * width);
    TAKE(keys, padded * width / 2);
    TAKE(key_steps, network->heads * padded);
    TAKE(key_bias, padded);
    TAKE(values, width * padded / 2);
    TAKE(zeros, work->head_width);
    TAKE(wide, widest);
    TAKE(attended, width);
    TAKE(scores, KEY_BLOCK);
    TAKE(weights, KEY_BLOCK / 2);
    TAKE(words, widest / 2 + network->patch.depth);
    return (size_t)size;
}

TARGET int FORWARD(const Network *network, const Photo *photo) {
    const int64_t tokens = photo->tokens;
    Work work = {.network = network, .tokens = tokens, .padded = round_up(tokens, STRIP)};
    work.head_width = network->width / network->heads;
    char *memory = aligned_alloc(64, lay_out(&work, NULL));
    if (!memory)
        return 1;
    lay_out(&work, memory);
    memset(work.zeros, 0, (size_t)work.head_width * sizeof *work.zeros);
    for (int64_t key = 0; key < work.padded; key++)
        work.key_bias[key] = key < tokens ? 0 : -1e30f;

    for (int64_t done = 0;; done++) {
        for (int64_t first = 0; first < tokens; first += STRIP) {
            if (done == 0) {
                embed(&work, photo, first);
            } else {
                add_attention(&work, network->layers + done - 1, first);
                add_mlp(&work, network->layers + done - 1, first);
            }
            if (photo->outputs[done])
                write_output(&work, photo->outputs[done], first);
        }
        if (done == network->layer_count)
            break;
        for (int64_t first = 0; first < tokens; first += STRIP)
            project(&work, network->layers + done, first);
    }
    free(memory);
    return 0;
}
