/* AVX-512 without VNNI, as on Skylake. */
#include "kernel.h"

#if defined(__x86_64__)
#define SCAN nbnn_scan_avx512bw
#define EXTENSIONS "avx512f,avx512bw"
#define MM(name) _mm512_##name
#include "avx512.h"

#include "short_dots.h"
#include "scan.h"
#endif
