/* The one matrix product, and the rounding of its inputs.
 *
 * Each lane of a vector follows one token. A strip is up to SPAN vectors of tokens, and is stored as an array
 * [channel][SPAN]. So norms, maxima and softmax's sums never cross lanes, a weight is read once for a whole
 * strip, and every path does the same arithmetic on a token, whatever its number of lanes. */
#include <math.h>

#include "vectors.h"

/* Sums stay in registers only if their loops are unrolled in full. With GCC's pragma, Clang's are not. */
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif

typedef Floats Channel[SPAN];

/* A strip that is rounded for a product. */
typedef struct {
    int span;             /* How many of the SPAN vectors are in use */
    Words (*words)[SPAN]; /* [depth] */
    Channel steps;        /* What an integer's 1 stands for, in each token */
} Rounded;

typedef enum { REPLACE, ADD } Writing;

/* Weights come from the outer caches or from memory, so they are requested this many words ahead. */
enum { PREFETCH = 1024 };

/* ROWS outputs of the strip at a time stay in registers. `span` and `shorts` are constants once inlined. */
OPERATION void multiply_as(const Matrix *matrix, const Rounded *input, Writing writing, Channel *restrict out,
                           Floats *restrict largest, const int span, const int shorts) {
    const Matrix m = *matrix;
    for (int64_t first = 0; first < m.rows; first += ROWS) {
        Words sums[ROWS][SPAN];
        UNROLLED for (int row = 0; row < ROWS; row++)
            UNROLLED for (int v = 0; v < span; v++)
                sums[row][v] = MM(set1_epi32)(shorts ? 0 : m.offsets[first + row]);

        const int32_t *weights = m.words + first / GROUP * m.stride + first % GROUP;
        Words(*words)[SPAN] = input->words, (*end)[SPAN] = words + m.depth;
        do {
            __builtin_prefetch((const void *)((uintptr_t)weights + PREFETCH * sizeof *weights));
            Words inputs[SPAN];
            UNROLLED for (int v = 0; v < span; v++)
                inputs[v] = (*words)[v];
            UNROLLED for (int row = 0; row < ROWS; row++) {
                const Words weight = MM(set1_epi32)(weights[row]);
                UNROLLED for (int v = 0; v < span; v++)
                    sums[row][v] = add_products(sums[row][v], inputs[v], weight, shorts);
            }
            weights += GROUP;
        } while (++words < end);

        UNROLLED for (int v = 0; v < span; v++) {
            Floats most = largest[v];
            UNROLLED for (int row = 0; row < ROWS; row++) {
                const Floats sum = MM(cvtepi32_ps)(sums[row][v]) * input->steps[v];
                Floats value = multiply_add(sum, all(m.steps[first + row]), all(m.bias[first + row]));
                if (writing == ADD)
                    value += out[first + row][v];
                out[first + row][v] = value;
                most = larger(most, value);
            }
            largest[v] = most;
        }
    }
}

/* Apply the matrix to a strip. `largest`, unless it is NULL, receives each token's largest output. */
static TARGET void multiply(const Matrix *matrix, const Rounded *input, Writing writing, Channel *out,
                            Floats *largest) {
    Channel unwanted;
    largest = largest ? largest : unwanted;
    for (int v = 0; v < input->span; v++)
        largest[v] = all(-INFINITY);
#define MULTIPLY_AS(span)                                                        \
    (matrix->shorts ? multiply_as(matrix, input, writing, out, largest, span, 1) \
                    : multiply_as(matrix, input, writing, out, largest, span, 0))
    _Static_assert(SPAN == 2 || SPAN == 3, "each span needs its own call");
    if (input->span == SPAN)
        MULTIPLY_AS(SPAN);
    else if (input->span == 2)
        MULTIPLY_AS(2);
    else
        MULTIPLY_AS(1);
}

OPERATION Floats sum_of_squares(Channel *x, int64_t channels, int v) {
    Floats sums[4] = {all(0), all(0), all(0), all(0)};
    for (int64_t channel = 0; channel < channels; channel += 4)
        UNROLLED for (int at = 0; at < 4; at++)
            sums[at] = multiply_add(x[channel + at][v], x[channel + at][v], sums[at]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Scale each token to a norm of 32767. Rows of shorts have that norm too, so by Cauchy-Schwarz their dot
 * products fit 32 bits. The rounding error is under 0.04% at 1,536 channels, a fifth of bfloat16's. */
static TARGET void round_to_shorts(Channel *x, int64_t channels, Rounded *to) {
    for (int v = 0; v < to->span; v++) {
        to->steps[v] = larger(MM(sqrt_ps)(sum_of_squares(x, channels, v)) / 32767, all(1e-20f));
        const Floats scale = 1 / to->steps[v];
        for (int64_t channel = 0; channel < channels; channel += 2)
            to->words[channel / 2][v] = as_shorts(x[channel][v] * scale, x[channel + 1][v] * scale);
    }
}

/* Bytes of x / steps + zero, or of gelu(x) / steps + zero. The caller has set the steps. */
OPERATION void round_to_bytes(Channel *x, int64_t channels, float zero, int with_gelu, Rounded *to) {
    Words(*words)[SPAN] = to->words;
    const int span = to->span;
    Channel scales;
    for (int v = 0; v < span; v++)
        scales[v] = 1 / to->steps[v];
    for (int64_t channel = 0; channel < channels; channel += 4)
        for (int v = 0; v < span; v++) {
            Floats four[4];
            UNROLLED for (int at = 0; at < 4; at++) {
                const Floats value = x[channel + at][v];
                four[at] = multiply_add(with_gelu ? gelu(value) : value, scales[v], all(zero));
            }
            words[channel / 4][v] = as_bytes(four);
        }
}
