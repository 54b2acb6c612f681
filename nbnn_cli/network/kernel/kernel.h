/* DINOv2's forward pass on one photo, with 8-bit weights. native.py is the caller, and packs the weights. */
#ifndef NBNN_NETWORK_KERNEL_H
#define NBNN_NETWORK_KERNEL_H

#include <stdint.h>

/* A word is 32 bits: four bytes or two int16 ("shorts"), which one instruction multiplies and adds up.
 * A matrix has a row for each output, and its rows are interleaved in groups of GROUP. */
enum { GROUP = 8 };

/* Attention takes at most KEY_BLOCK keys at a time. Its weights are at most 2^WEIGHT_BITS, and its values
 * are below 2^12, so that a block's sum fits 32 bits. */
enum { KEY_BLOCK = 128, WEIGHT_BITS = 12 };

/* An affine map. Output r is (offsets[r] + row r . input) * steps[r] * the input's step + bias[r]. */
typedef struct {
    int64_t rows, depth;    /* `depth` is the length of a row, in words */
    int64_t stride;         /* From one group to the next, in words */
    int64_t shorts;         /* Whether words hold shorts. Otherwise they hold signed bytes */
    const int32_t *words;   /* [rows / GROUP][depth][GROUP] */
    const int32_t *offsets; /* [rows]: cancels the zero point of unsigned inputs. Unused with shorts */
    const float *steps, *bias;
} Matrix;

typedef struct {
    /* The queries that `qkv` gives are scaled so that softmax can use powers of 2, and its values are in
     * units of `value_steps`. */
    Matrix qkv, mix, up, down;
    const float *value_steps; /* [width] */
} Layer;

typedef struct {
    int64_t width, heads, layer_count;
    double epsilon;
    Matrix patch, output;
    const Layer *layers;
} Network;

typedef struct {
    int64_t tokens;
    const int16_t *patches; /* [tokens][2 * patch.depth]: centred pixels. 0 for class and register tokens */
    const float *start;     /* [tokens][width]: what is added to their projection */
    float *const *outputs;  /* [layer_count + 1]: [tokens][width] after that many layers, or NULL to skip */
} Photo;

/* Returns 0, or 1 if memory ran out. */
typedef int Forward(const Network *network, const Photo *photo);

Forward nbnn_forward_avx2, nbnn_forward_avxvnni, nbnn_forward_avx512, nbnn_forward_avx512bw;

#if defined(__x86_64__) && (defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11)
#define COMPILER_HAS_AVXVNNI
#endif

/* Whether this build has the path of that name, and this CPU can run it. */
int nbnn_supports(const char *path);

/* Raised whenever the meaning of these structures changes, so that the caller knows a stale build. */
extern const int64_t nbnn_interface;

/* Fill the photo's outputs. Returns 0, or 1 if memory ran out or the path is not supported. */
int nbnn_forward(const char *path, const Network *network, const Photo *photo);

/* Copy signed bytes from [4 * depth][rows] into the layout of `Matrix.words`, and give each row's sum and
 * its sum of squares. NumPy would take ten times as long, at the start of every command. */
void nbnn_pack(const int8_t *from, int64_t rows, int64_t depth, int32_t *words, int32_t *sums,
               int32_t *squares);

#endif
