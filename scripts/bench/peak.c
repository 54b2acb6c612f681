/* Multiply-adds on registers alone, which no matrix product can beat. runtimes.py compiles this file with
 * PATH_FILE naming one path of the network's kernel, so it times that path's own instructions. */
#include PATH_FILE

OPERATION void repeat(int64_t steps, const int shorts) {
    Words sums[ROWS][SPAN] = {0}, inputs = MM(set1_epi32)(0x11223344), weights = MM(set1_epi32)(0x01020304);
    while (steps--)
        UNROLLED for (int row = 0; row < ROWS; row++)
            UNROLLED for (int v = 0; v < SPAN; v++) {
                __asm__ volatile("" : "+" REGISTER(inputs)); /* So that no product is computed only once */
                sums[row][v] = add_products(sums[row][v], inputs, weights, shorts);
            }
}

/* Returns the number of multiply-adds that it did. */
TARGET double multiply_adds(int steps, int shorts) {
    if (shorts)
        repeat(steps, 1);
    else
        repeat(steps, 0);
    return (double)steps * ROWS * SPAN * LANES * (shorts ? 2 : 4);
}
