/* AVX-512 without VNNI: Skylake servers. */
#include "kernel.h"

#if defined(__x86_64__)
#define FORWARD nbnn_forward_avx512bw
#define EXTENSIONS "avx512f,avx512bw"
#define LANES 16
enum { ROWS = 8, SPAN = 3 }; /* 24 sums, of 32 registers */
#include "forward.h"
#endif
