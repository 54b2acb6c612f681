/* AVX2. */
#include "kernel.h"

#if defined(__x86_64__)
#define FORWARD nbnn_forward_avx2
#define EXTENSIONS "avx2,fma"
#define LANES 8
enum { ROWS = 4, SPAN = 2 }; /* 8 sums, of 16 registers: without VNNI the products need some too */
#include "forward.h"
#endif
