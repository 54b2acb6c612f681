/* AVX2 with VNNI: Intel's laptops and desktops since Alder Lake. */
#include "kernel.h"

#ifdef COMPILER_HAS_AVXVNNI
#define FORWARD nbnn_forward_avxvnni
#define EXTENSIONS "avx2,fma,avxvnni"
#define LANES 8
#define VNNI "%{vex%} "
enum { ROWS = 4, SPAN = 3 }; /* 12 sums, 3 inputs and a weight fill the 16 registers */
#include "forward.h"
#endif
