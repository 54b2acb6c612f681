/* AVX-512 with VNNI: Cascade Lake, Ice Lake, Zen 4 and later. */
#include "kernel.h"

#if defined(__x86_64__)
#define FORWARD nbnn_forward_avx512
#define EXTENSIONS "avx512f,avx512bw,avx512vnni"
#define LANES 16
#define VNNI ""
enum { ROWS = 8, SPAN = 3 }; /* 24 sums, of 32 registers */
#include "forward.h"
#endif
